// ONNX Runtime, through its C API. runtimes/onnxruntime/runners.py describes the settings.
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <sstream>
#include <utility>

#include "harness.h"
#include "onnxruntime/values.h"
#include "shapes.h"
#include "usage.h"

namespace benchtasks {
namespace {

using namespace ort;

constexpr int kLogWarnings = 2;
constexpr uint32_t kNnapiWithoutItsCpu = 0x004;

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> parts;
  std::istringstream text(list);
  for (std::string part; std::getline(text, part, ',');) parts.push_back(part);
  return parts;
}

// 0 leaves it to the runtime, which then pins a thread to each core, whichever this process was
// given. XNNPACK would take it for one thread.
int threads_to_ask_for(const Options& options) {
  if (options.threads) return options.threads;
  const int online = sysconf(_SC_NPROCESSORS_ONLN);
  int allowed = online;
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) allowed = CPU_COUNT(&cores);
#endif
  const bool has_xnnpack = options.setting("backends").find("xnnpack") != std::string::npos;
  return allowed < online || has_xnnpack ? allowed : 0;
}

class OnnxRuntime final : public Adapter {
 public:
  explicit OnnxRuntime(const Options& options)
      : options_(options), env_(get<Handle>(CreateEnv, kLogWarnings, "benchtasks")) {
    DisableTelemetryEvents(env_.get());
  }

  ~OnnxRuntime() override { set_inputs(); }

  void load() override {
    const SessionOptions settings(get<Handle>(CreateSessionOptions));
    const int threads = threads_to_ask_for(options_);
    SetIntraOpNumThreads(settings.get(), threads);
    AddSessionConfigEntry(settings.get(), "session.record_ep_graph_assignment_info", "1");
    if (!options_.trace.empty()) EnableProfiling(settings.get(), "profile");
    for (const std::string& backend : split(options_.setting("backends", "cpu"))) {
      if (backend == "cpu") break;  // it takes all that is left
      add_backend(settings.get(), backend, threads);
    }
    fix_dimensions(settings.get());
    session_.reset(get<Handle>(CreateSession, env_.get(), options_.model.c_str(), settings.get()));
  }

  bool resizes() const override { return !has_fixed_dimensions_; }

  void prepare() override {
    if (!threads_when_loaded_) threads_when_loaded_ = thread_count();
    set_inputs();
    inputs_.clear();
    input_names_.clear();
    const size_t count = get<size_t>(SessionGetInputCount, session_.get());
    const auto forms = split(options_.setting("forms"));
    if (forms.empty()) check_input_count(options_, count);
    size_t next = 0;  // among the tensors that were given
    for (size_t i = 0; i < count; ++i) {
      Value value = forms.empty() ? tensor_input(i) : formed_input(forms.at(i), next);
      if (!value) continue;
      inputs_.push_back(std::move(value));
      input_names_.push_back(get<Text>(SessionGetInputName, session_.get(), i, allocator()));
    }
    input_handles_.clear();
    for (const Value& value : inputs_) input_handles_.push_back(value.get());
    outputs_.resize(get<size_t>(SessionGetOutputCount, session_.get()));
    for (size_t i = output_names_.size(); i < outputs_.size(); ++i) {
      output_names_.push_back(get<Text>(SessionGetOutputName, session_.get(), i, allocator()));
    }
  }

  // Each run allocates its outputs, as it does in an app.
  void set_inputs() override {
    for (Handle& output : outputs_) Value{std::exchange(output, nullptr)};
  }

  void run() override {
    Run(session_.get(), nullptr, input_names_.data(), input_handles_.data(), inputs_.size(),
        output_names_.data(), outputs_.size(), outputs_.data());
  }

  std::vector<Output> outputs() override {
    std::vector<Output> all;
    for (const Handle output : outputs_) read_value(output, all);
    return all;
  }

  Effective effective() override {
    Effective found{{"version", library().version}};
    if (library().api >= 24) found["nodes"] = nodes_by_backend();
    if (!absent_.empty()) found["absent"] = absent_;
    // Each pool has one thread fewer than it was asked for. A driver would add its own.
    if (threads_when_loaded_ && !has_accelerator_) {
      found["threads"] = (*threads_when_loaded_ - 1) / pools_ + 1;
    }
    if (!guessed_shapes.empty()) found["guessed_shapes"] = guessed_shapes;
    return found;
  }

  void finish() override {
    if (options_.trace.empty()) return;
    std::rename(get<Text>(SessionEndProfiling, session_.get(), allocator()), options_.trace.c_str());
  }

 private:
  // One that this library lacks is passed over, and the host warns of it.
  void add_backend(Handle settings, const std::string& backend, int threads) {
    const auto append = [&](Text name, Text key = nullptr, const std::string& value = "") {
      const Text text = value.c_str();
      AppendExecutionProvider(settings, name, &key, &text, key ? 1 : 0);
    };
    try {
      if (backend == "xnnpack") {
        append("XNNPACK", "intra_op_num_threads", std::to_string(threads));
        // It has a pool of its own, which the other's spinning threads would hold up.
        AddSessionConfigEntry(settings, "session.intra_op.allow_spinning", "0");
        pools_ = 2;
        return;
      }
      if (backend == "qnn") append("QNN", "backend_path", "libQnnHtp.so");
      if (backend == "webgpu") append("WebGPU");
      if (backend == "nnapi") {
        void* add = dlsym(library().opened, "OrtSessionOptionsAppendExecutionProvider_Nnapi");
        if (!add) throw Failure("runner-failed", "it is not supported in this build");
        check(reinterpret_cast<Handle (*)(Handle, uint32_t)>(add)(settings, kNnapiWithoutItsCpu));
      }
      has_accelerator_ = true;
    } catch (const Failure& failure) {
      std::fprintf(stderr, "Running without %s: %s\n", backend.c_str(), failure.what());
      absent_ += (absent_.empty() ? "" : " or ") + backend;
    }
  }

  // Most backends take only the nodes whose shapes they know when the model is loaded.
  void fix_dimensions(Handle settings) {
    if (!has_accelerator_ && pools_ == 1) return;
    for (const auto& [key, name] : options_.set) {
      size_t input, axis;
      if (std::sscanf(key.c_str(), "dimension.%zu.%zu", &input, &axis) != 2) continue;
      const bool is_given = input < options_.inputs.size() && options_.inputs[input].shape;
      const int64_t length = is_given ? options_.inputs[input].shape->at(axis) : 1;
      AddFreeDimensionOverrideByName(settings, name.c_str(), length);
      has_fixed_dimensions_ = true;
    }
  }

  Value tensor(size_t index, int type, std::optional<Shape> declared) const {
    const Shape shape = shape_to_run(options_, index, declared);
    const size_t size = elements(shape) * dtype(type).width;
    return make_tensor(type, shape, input_bytes(options_, index, dtype(type).name, size));
  }

  Value tensor_input(size_t index) const {
    const TypeInfo type(get<Handle>(SessionGetInputTypeInfo, session_.get(), index));
    const Handle info = get<Handle>(CastTypeInfoToTensorInfo, type.get());
    const int element = info ? get<int>(GetTensorElementType, info) : kString;
    if (element == kString) throw Failure("unsupported-type", "Unsupported tensor type: no numbers");
    return tensor(index, element, has_rank(info) ? std::optional(shape_of(info)) : std::nullopt);
  }

  Value formed_input(const std::string& form, size_t& next) const {
    std::string kind, name;
    size_t count = 0;
    std::istringstream(form) >> kind >> name >> count;
    if (kind == "absent") return nullptr;
    std::vector<Value> tensors;
    while (tensors.size() < count) tensors.push_back(tensor(next++, type_named(name), std::nullopt));
    if (kind == "tensor") return std::move(tensors.at(0));
    return make_sequence(env_.get(), type_named(name), tensors);
  }

  std::string nodes_by_backend() const {
    std::map<std::string, size_t> nodes;
    Handle *parts, *held;
    const size_t count = get<size_t>(GetEpGraphAssignmentInfo, session_.get(), &parts);
    for (size_t i = 0; i < count; ++i) {
      std::string name = get<Text>(AssignedSubgraphGetEpName, parts[i]);
      name = name.substr(0, name.find("ExecutionProvider"));
      for (char& letter : name) letter = std::tolower(letter);
      nodes[name] += get<size_t>(AssignedSubgraphGetNodes, parts[i], &held);
    }
    std::string listed;
    for (const auto& [name, number] : nodes) listed += name + '=' + std::to_string(number) + ',';
    return listed;
  }

  const Options& options_;
  const Env env_;
  Session session_;
  std::vector<Value> inputs_;
  std::vector<Handle> input_handles_, outputs_;
  std::vector<Text> input_names_, output_names_;
  std::optional<int64_t> threads_when_loaded_;
  std::string absent_;  // the backends that the library lacks
  int pools_ = 1;
  bool has_accelerator_ = false, has_fixed_dimensions_ = false;
};

}  // namespace

std::unique_ptr<Adapter> make_adapter(const Options& options) {
  return std::make_unique<OnnxRuntime>(options);
}

}  // namespace benchtasks
