// LiteRT, through the C API of its compiled models.
#include <cstdlib>
#include <cstring>

#include "harness.h"
#include "litert/api.h"
#include "shapes.h"
#include "usage.h"

namespace benchtasks {
namespace {

using namespace litert;

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

void check(int status, const char* function) {
  if (status == 0) return;
  throw Failure("runner-failed", function + (" failed with status " + std::to_string(status)));
}

std::string dtype(const TensorType& type) {
  static const std::map<int, std::string> kNames = {
      {1, "float32"}, {2, "int32"},    {3, "uint8"},     {4, "int64"},   {6, "bool"},
      {7, "int16"},   {8, "complex64"}, {9, "int8"},     {10, "float16"}, {11, "float64"},
      {12, "complex128"}, {13, "uint64"}, {16, "uint32"}, {17, "uint16"}, {19, "bfloat16"}};
  if (const auto found = kNames.find(type.element); found != kNames.end()) return found->second;
  throw Failure("unsupported-type", "Unsupported tensor type: " + std::to_string(type.element));
}

Shape shape(const Layout& layout) { return Shape(layout.dimensions, layout.dimensions + layout.rank); }

// The buffers of a signature's inputs or outputs.
struct Buffers {
  std::vector<Handle> handles;
  std::vector<TensorType> types;

  void add(Handle environment, const TensorType& type, Handle needs) {
    Handle buffer;
    CALL(LiteRtCreateManagedTensorBufferFromRequirements, environment, &type, needs, &buffer);
    handles.push_back(buffer);
    types.push_back(type);
  }

  void clear() {
    for (const Handle buffer : handles) LiteRtDestroyTensorBuffer(buffer);
    handles.clear();
    types.clear();
  }
};

// A buffer's values, on the CPU, for as long as this lives.
struct Locked {
  Locked(Handle buffer, LockMode mode) : buffer(buffer) {
    CALL(LiteRtGetTensorBufferPackedSize, buffer, &size);
    CALL(LiteRtLockTensorBuffer, buffer, reinterpret_cast<void**>(&values), mode);
  }
  ~Locked() { LiteRtUnlockTensorBuffer(buffer); }
  Handle buffer;
  uint8_t* values = nullptr;
  size_t size = 0;
};

class LiteRt final : public Adapter {
 public:
  explicit LiteRt(const Options& options)
      : options_(options), hardware_(kCpu | (wants("gpu") ? kGpu : 0) | (wants("npu") ? kNpu : 0)) {}

  ~LiteRt() override {
    inputs_.clear();
    outputs_.clear();
    if (compiled_) LiteRtDestroyCompiledModel(compiled_);
    if (settings_) LiteRtDestroyOptions(settings_);
    if (model_) LiteRtDestroyModel(model_);
    if (environment_) LiteRtDestroyEnvironment(environment_);
  }

  void load() override {
    create_environment();
    CALL(LiteRtCreateModelFromFile, environment_, options_.model.c_str(), &model_);
    find_signature();
    choose_settings();
    CALL(LiteRtCreateCompiledModel, environment_, model_, settings_, &compiled_);
    fix_shapes();
  }

  void prepare() override {
    if (!threads_when_loaded_) threads_when_loaded_ = thread_count();
    inputs_.clear();
    for (size_t i = 0; i < count(LiteRtGetNumSignatureInputs); ++i) {
      TensorType type = declared(LiteRtGetSignatureInputTensorByIndex, i);
      CALL(LiteRtGetCompiledModelInputTensorLayout, compiled_, index_, i, &type.layout);
      const std::string name = dtype(type);
      Handle needs;
      CALL(LiteRtGetCompiledModelInputBufferRequirements, compiled_, index_, i, &needs);
      inputs_.add(environment_, type, needs);
      const Locked room(inputs_.handles[i], kWrite);
      std::memcpy(room.values, input_bytes(options_, i, name, room.size).data(), room.size);
    }
    outputs_.clear();
    for (size_t i = 0; i < output_layouts_.size(); ++i) {
      TensorType type = declared(LiteRtGetSignatureOutputTensorByIndex, i);
      type.layout = output_layouts_[i];
      dtype(type);
      Handle needs;
      CALL(LiteRtGetCompiledModelOutputBufferRequirements, compiled_, index_, i, &needs);
      outputs_.add(environment_, type, needs);
    }
  }

  void run() override {
    CALL(LiteRtRunCompiledModel, compiled_, index_, inputs_.handles.size(), inputs_.handles.data(),
         outputs_.handles.size(), outputs_.handles.data());
    if (hardware_ != kCpu) {  // an accelerator has surely finished once its outputs can be read
      for (const Handle buffer : outputs_.handles) Locked(buffer, kRead);
    }
    if (profiler_) record_events();
  }

  void warmed_up() override {
    if (options_.trace.empty()) return;
    CALL(LiteRtCompiledModelGetProfiler, compiled_, &profiler_);
    restart_profiler();
  }

  std::vector<Output> outputs() override {
    read_output_layouts(false);
    std::vector<Output> all;
    for (size_t i = 0; i < outputs_.handles.size(); ++i) {
      if (shape(output_layouts_[i]) != shape(outputs_.types[i].layout)) {
        throw Failure("runner-failed", "an output's size is known only after a run");
      }
      const Locked held(outputs_.handles[i], kRead);
      all.push_back({dtype(outputs_.types[i]), shape(output_layouts_[i]),
                     Bytes(held.values, held.values + held.size)});
    }
    return all;
  }

  // LiteRT ignores a setting that it doesn't know, so each is read from its effect.
  Effective effective() override {
    Effective found{{"nodes", nodes_by_backend()}};
    // XNNPACK starts its pool at once. The built-in kernels start theirs when one has use for it,
    // and an accelerator's driver has threads of its own.
    const auto now = thread_count();
    if (hardware_ == kCpu && now) {
      const int64_t asked = std::max(options_.threads, 1);
      if (!wants("builtin")) found["threads"] = *threads_when_loaded_;
      if (wants("builtin") && *now >= asked) found["threads"] = asked;
    }
    if (!guessed_shapes.empty()) found["guessed_shapes"] = guessed_shapes;
    return found;
  }

  void finish() override {
    if (profiler_) write_file(options_.trace, events_.data(), events_.size());
  }

 private:
  bool wants(const std::string& backend) const {
    return (',' + options_.setting("backends") + ',').find(',' + backend + ',') != std::string::npos;
  }

  void create_environment() {
    const std::string folder = options_.setting("libraries", ".");
    std::vector<EnvironmentOption> given = {{kAccelerators, {kNumber, {hardware_}}}};
    for (const Tag tag : {kLibraryDir, kCompilerPluginDir, kDispatchDir}) {
      if (tag != kLibraryDir && !wants("npu")) continue;
      given.push_back({tag, {kText, {}}});
      given.back().value.text = folder.c_str();
    }
    CALL(LiteRtCreateEnvironment, given.size(), given.data(), &environment_);
  }

  void choose_settings() {
    CALL(LiteRtCreateOptions, &settings_);
    CALL(LiteRtSetOptionsHardwareAccelerators, settings_, hardware_);
    std::string cpu = wants("builtin") ? "kernel_mode = \"builtin\"\n" : "";
    if (options_.threads) cpu += "num_threads = " + std::to_string(options_.threads) + '\n';
    if (!cpu.empty()) add_settings("cpu_options", cpu);
    if (wants("gpu")) {
      const bool full = options_.setting("precision") == "f32";
      add_settings("gpu_options", full ? "precision = 2\n" : "precision = 1\n");
    }
    if (!options_.trace.empty()) add_settings("runtime_options_string", "enable_profiling = true\n");
  }

  void add_settings(const char* name, const std::string& toml) {
    Handle opaque;
    CALL(LiteRtCreateOpaqueOptions, name, strdup(toml.c_str()), std::free, &opaque);
    CALL(LiteRtAddOpaqueOptions, settings_, opaque);
  }

  void find_signature() {
    size_t total;
    CALL(LiteRtGetNumModelSignatures, model_, &total);
    std::string keys;
    for (index_ = 0; index_ < total; ++index_) {
      const char* key;
      CALL(LiteRtGetModelSignature, model_, index_, &signature_);
      CALL(LiteRtGetSignatureKey, signature_, &key);
      if (options_.method.empty() || options_.method == key) return;
      keys += (index_ ? ", " : "") + std::string(key);
    }
    throw Failure("unknown-method", "the model has no " + options_.method + "; it has " + keys);
  }

  void fix_shapes() {
    check_input_count(options_, count(LiteRtGetNumSignatureInputs));
    for (size_t i = 0; i < count(LiteRtGetNumSignatureInputs); ++i) {
      const Shape own = shape(declared(LiteRtGetSignatureInputTensorByIndex, i).layout);
      const Shape wanted = shape_to_run(options_, i, own);
      if (wanted == own) continue;
      const std::vector<int> sizes(wanted.begin(), wanted.end());
      CALL(LiteRtCompiledModelResizeInputTensor, compiled_, index_, i, sizes.data(), sizes.size());
    }
    read_output_layouts(true);
  }

  void read_output_layouts(bool allocate) {
    output_layouts_.resize(count(LiteRtGetNumSignatureOutputs));
    CALL(LiteRtGetCompiledModelOutputTensorLayouts, compiled_, index_, output_layouts_.size(),
         output_layouts_.data(), allocate);
  }

  size_t count(decltype(LiteRtGetNumSignatureInputs) query) const {
    size_t number;
    check(query(signature_, &number), "Counting tensors");
    return number;
  }

  TensorType declared(decltype(LiteRtGetSignatureInputTensorByIndex) query, size_t index) const {
    Handle tensor;
    TensorType type{};
    check(query(signature_, index, &tensor), "Finding a tensor");
    CALL(LiteRtGetRankedTensorType, tensor, &type);
    return type;
  }

  std::string nodes_by_backend() const {
    Handle metrics, accelerator;
    size_t accelerators;
    int left, hardware, taken;
    CALL(LiteRtCompiledModelGetDelegationMetrics, compiled_, &metrics);
    CALL(LiteRtGetDelegationMetricsTotalNodeCount, metrics, &left);
    CALL(LiteRtGetNumDelegationMetricsAccelerators, metrics, &accelerators);
    std::string nodes;
    for (size_t i = 0; i < accelerators; ++i) {
      CALL(LiteRtGetDelegationMetricsAccelerator, metrics, i, &accelerator);
      CALL(LiteRtGetAcceleratorDelegationMetricsHardwareType, accelerator, &hardware);
      CALL(LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount, accelerator, &taken);
      nodes += hardware == kCpu ? "xnnpack=" : hardware == kGpu ? "gpu=" : "npu=";
      nodes += std::to_string(taken) + ',';
      left -= taken;
    }
    return nodes + "builtin=" + std::to_string(left);
  }

  void restart_profiler() {
    CALL(LiteRtResetProfiler, profiler_);
    CALL(LiteRtStartProfiler, profiler_);
  }

  // A line with the graph's placement, then one for each operator: whether it lies inside a
  // delegate, its microseconds and its name.
  void record_events() {
    int total;
    CALL(LiteRtGetNumProfilerEvents, profiler_, &total);
    std::vector<Event> events(total);
    if (total) CALL(LiteRtGetProfilerEvents, profiler_, total, events.data());
    events_ += "run\t" + nodes_by_backend() + '\n';
    for (const Event& event : events) {
      const bool inside = event.type == kDelegateOperator || event.type == kDelegateProfiledOperator;
      if (!inside && event.type != kOperator) continue;
      events_ += (inside ? "inner\t" : "outer\t") + std::to_string(event.elapsed_us);
      events_ += '\t' + std::string(event.name ? event.name : "") + '\n';
    }
    restart_profiler();
  }

  const Options& options_;
  const int hardware_;
  Handle environment_ = nullptr, model_ = nullptr, settings_ = nullptr, compiled_ = nullptr;
  Handle signature_ = nullptr, profiler_ = nullptr;
  size_t index_ = 0;  // the signature's
  Buffers inputs_, outputs_;
  std::vector<Layout> output_layouts_;
  std::optional<int64_t> threads_when_loaded_;
  std::string events_;
};

}  // namespace

std::unique_ptr<Adapter> make_adapter(const Options& options) {
  return std::make_unique<LiteRt>(options);
}

}  // namespace benchtasks
