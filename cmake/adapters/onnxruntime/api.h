// ONNX Runtime's C API is one table of functions, which only grows. These are the few that we call.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "harness.h"

namespace benchtasks::ort {

using Handle = void*;  // any of its objects
using Text = const char*;

constexpr int kNewestApi = 24;  // the release, 1.24, whose table has all of these

struct Library {
  void* opened;
  void* const* table;
  std::string version;
  int api;
};

inline Library open_library() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);  // read as the library starts
  void* opened = dlopen("libonnxruntime.so", RTLD_NOW);
  void* entry = opened ? dlsym(opened, "OrtGetApiBase") : nullptr;
  if (!entry) throw Failure("runner-failed", std::string("can't open the library: ") + dlerror());
  struct Base {
    void* const* (*table)(uint32_t api);
    Text (*version)();
  };
  const Base* base = reinterpret_cast<const Base* (*)()>(entry)();
  const std::string version = base->version();
  const int api = std::min(std::atoi(version.c_str() + std::strlen("1.")), kNewestApi);
  if (version.rfind("1.", 0) != 0 || api < 13) {
    throw Failure("runner-failed", "can't drive release " + version + " of the library");
  }
  return {opened, base->table(api), version, api};
}

inline const Library& library() {
  static const Library opened = open_library();
  return opened;
}

template <typename Type>
Type* slot(int index) {
  return reinterpret_cast<Type*>(library().table[index]);
}

// A function gives a status, which is null for success.
inline void check(Handle status) {
  if (!status) return;
  const std::string message = slot<Text(Handle)>(2)(status);
  slot<void(Handle)>(93)(status);
  throw Failure("runner-failed", message);
}

template <typename... Arguments>
struct Function {
  int index;
  void operator()(Arguments... given) const { check(slot<Handle(Arguments...)>(index)(given...)); }
};

constexpr Function<int, Text, Handle*> CreateEnv{3};
constexpr Function<Handle> DisableTelemetryEvents{6};
constexpr Function<Handle, Text, Handle, Handle*> CreateSession{7};
constexpr Function<Handle, const void*, size_t, Handle, Handle*> CreateSessionFromArray{8};
constexpr Function<Handle, Handle, const Text*, Handle*, size_t, const Text*, size_t, Handle*> Run{9};
constexpr Function<Handle*> CreateSessionOptions{10};
constexpr Function<Handle, Text> EnableProfiling{14};
constexpr Function<Handle, int> SetIntraOpNumThreads{24};
constexpr Function<Handle, size_t*> SessionGetInputCount{30}, SessionGetOutputCount{31};
constexpr Function<Handle, size_t, Handle*> SessionGetInputTypeInfo{33};
constexpr Function<Handle, size_t, Handle, Text*> SessionGetInputName{36}, SessionGetOutputName{37};
constexpr Function<Handle, const int64_t*, size_t, int, Handle*> CreateTensorAsOrtValue{48};
constexpr Function<Handle, uint8_t**> GetTensorMutableData{51};
constexpr Function<Handle, const Text*, size_t> FillStringTensor{52};
constexpr Function<Handle, size_t*> GetStringTensorDataLength{53};
constexpr Function<Handle, char*, size_t, size_t*, size_t> GetStringTensorContent{54};
constexpr Function<Handle, Handle*> CastTypeInfoToTensorInfo{55};
constexpr Function<Handle, int*> GetTensorElementType{60};
constexpr Function<Handle, size_t*> GetDimensionsCount{61};
constexpr Function<Handle, int64_t*, size_t> GetDimensions{62};
constexpr Function<Handle, Handle*> GetTensorTypeAndShape{65};
constexpr Function<Handle, int*> GetValueType{67};
constexpr Function<Handle*> GetAllocatorWithDefaultOptions{78};
constexpr Function<Handle, int, Handle, Handle*> GetValue{80};
constexpr Function<Handle, size_t*> GetValueCount{81};
constexpr Function<Handle*, size_t, int, Handle*> CreateValue{82};
constexpr Function<Handle, Handle, Text*> SessionEndProfiling{110};
constexpr Function<Handle, Text, int64_t> AddFreeDimensionOverrideByName{124};
constexpr Function<Handle, Text, Text> AddSessionConfigEntry{130};
constexpr Function<Handle, int*> HasValue{192};
constexpr Function<Handle, Text, const Text*, const Text*, size_t> AppendExecutionProvider{216};
constexpr Function<Handle, Handle**, size_t*> GetEpGraphAssignmentInfo{407};
constexpr Function<Handle, Text*> AssignedSubgraphGetEpName{408};
constexpr Function<Handle, Handle**, size_t*> AssignedSubgraphGetNodes{409};

// An object that is ours to release, with the function in that slot.
template <int kIndex>
struct Release {
  void operator()(Handle object) const { slot<void(Handle)>(kIndex)(object); }
};
using Env = std::unique_ptr<void, Release<92>>;
using Session = std::unique_ptr<void, Release<95>>;
using Value = std::unique_ptr<void, Release<96>>;
using TypeInfo = std::unique_ptr<void, Release<98>>;
using TensorInfo = std::unique_ptr<void, Release<99>>;
using SessionOptions = std::unique_ptr<void, Release<100>>;

// What a function leaves in its last argument.
template <typename Result, typename Call, typename... Arguments>
Result get(Call call, Arguments... given) {
  Result result{};
  call(given..., &result);
  return result;
}

// An open rank reads as 0 dimensions, and an older library can't tell it from a scalar's.
inline bool has_rank(Handle info) { return library().api < 24 || slot<bool(Handle)>(390)(info); }

inline Handle allocator() { return get<Handle>(GetAllocatorWithDefaultOptions); }

}  // namespace benchtasks::ort
