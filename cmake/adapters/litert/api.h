// The few functions of LiteRT 2.4's C API that the adapter calls. They change between releases.
// Each returns 0 for success, and explains itself on stderr. Every object is an opaque Handle.
#pragma once

#include <cstddef>
#include <cstdint>

namespace litert {

using Handle = void*;

struct Layout {
  unsigned rank : 7;
  unsigned has_strides : 1;
  int32_t dimensions[8];
  uint32_t strides[8];
};

struct TensorType {
  int element;
  Layout layout;
};

struct EnvironmentOption {
  int tag;
  struct {
    int type;
    union {
      int64_t number;
      const char* text;
    };
  } value;
};

struct Event {
  const char* name;
  int type;
  uint64_t start_us;
  uint64_t elapsed_us;
  size_t memory[6];
  uint64_t node;
  uint64_t graph;
  int source;
};

enum Hardware { kCpu = 1, kGpu = 2, kNpu = 4 };
enum Tag { kCompilerPluginDir = 0, kDispatchDir = 1, kLibraryDir = 22, kAccelerators = 24 };
enum ValueType { kNumber = 2, kText = 8 };
enum LockMode { kRead = 0, kWrite = 1 };
enum EventType { kOperator = 2, kDelegateOperator = 4, kDelegateProfiledOperator = 8 };

extern "C" {
int LiteRtCreateEnvironment(int count, const EnvironmentOption*, Handle* environment);
void LiteRtDestroyEnvironment(Handle);
int LiteRtCreateModelFromFile(Handle environment, const char* path, Handle* model);
void LiteRtDestroyModel(Handle);

int LiteRtCreateOptions(Handle* options);
void LiteRtDestroyOptions(Handle);
int LiteRtSetOptionsHardwareAccelerators(Handle options, int hardware);
int LiteRtCreateOpaqueOptions(const char* name, void* toml, void (*release)(void*), Handle* opaque);
int LiteRtAddOpaqueOptions(Handle options, Handle opaque);

int LiteRtGetNumModelSignatures(Handle model, size_t*);
int LiteRtGetModelSignature(Handle model, size_t index, Handle* signature);
int LiteRtGetSignatureKey(Handle signature, const char**);
int LiteRtGetNumSignatureInputs(Handle signature, size_t*);
int LiteRtGetNumSignatureOutputs(Handle signature, size_t*);
int LiteRtGetSignatureInputTensorByIndex(Handle signature, size_t index, Handle* tensor);
int LiteRtGetSignatureOutputTensorByIndex(Handle signature, size_t index, Handle* tensor);
int LiteRtGetRankedTensorType(Handle tensor, TensorType*);

int LiteRtCreateCompiledModel(Handle environment, Handle model, Handle options, Handle* compiled);
void LiteRtDestroyCompiledModel(Handle);
int LiteRtCompiledModelResizeInputTensor(Handle compiled, size_t signature, size_t input,
                                         const int* dimensions, size_t rank);
int LiteRtGetCompiledModelInputTensorLayout(Handle compiled, size_t signature, size_t input,
                                            Layout*);
int LiteRtGetCompiledModelOutputTensorLayouts(Handle compiled, size_t signature, size_t count,
                                              Layout*, bool allocate);
int LiteRtGetCompiledModelInputBufferRequirements(Handle compiled, size_t signature, size_t input,
                                                  Handle* needs);
int LiteRtGetCompiledModelOutputBufferRequirements(Handle compiled, size_t signature, size_t output,
                                                   Handle* needs);
int LiteRtRunCompiledModel(Handle compiled, size_t signature, size_t input_count, Handle* inputs,
                           size_t output_count, Handle* outputs);

int LiteRtCreateManagedTensorBufferFromRequirements(Handle environment, const TensorType*,
                                                    Handle needs, Handle* buffer);
void LiteRtDestroyTensorBuffer(Handle);
int LiteRtGetTensorBufferPackedSize(Handle buffer, size_t*);
int LiteRtLockTensorBuffer(Handle buffer, void** values, int mode);
int LiteRtUnlockTensorBuffer(Handle buffer);

int LiteRtCompiledModelGetDelegationMetrics(Handle compiled, Handle* metrics);
int LiteRtGetDelegationMetricsTotalNodeCount(Handle metrics, int*);
int LiteRtGetNumDelegationMetricsAccelerators(Handle metrics, size_t*);
int LiteRtGetDelegationMetricsAccelerator(Handle metrics, size_t index, Handle* accelerator);
int LiteRtGetAcceleratorDelegationMetricsHardwareType(Handle accelerator, int*);
int LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount(Handle accelerator, int*);

int LiteRtCompiledModelGetProfiler(Handle compiled, Handle* profiler);
int LiteRtStartProfiler(Handle profiler);
int LiteRtResetProfiler(Handle profiler);
int LiteRtGetNumProfilerEvents(Handle profiler, int*);
int LiteRtGetProfilerEvents(Handle profiler, int count, Event*);
}

}  // namespace litert
