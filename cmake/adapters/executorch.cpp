// ExecuTorch, through the C++ libraries of its wheel or of a checkout's build.
#ifdef BENCHTASKS_TRACER
#include <executorch/devtools/etdump/etdump_flatcc.h>
#endif
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/extension/threadpool/threadpool_guard.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "executorch/tokens.h"
#include "harness.h"

// Only the deprecated Module::method reaches Method::execute, which is the part to time, and
// only Method::get_input tells the values that a method's scalar inputs were exported with.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifdef BENCHTASKS_WHEEL
// The wheel exports these, but leaves their headers out.
namespace executorch::extension {
namespace cpuinfo {
uint32_t get_num_performant_cores();
}
namespace threadpool {
class ThreadPool {
 public:
  size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
}  // namespace threadpool
}  // namespace executorch::extension
#else
#include <executorch/extension/threadpool/cpuinfo_utils.h>
#include <executorch/extension/threadpool/threadpool.h>
#endif

namespace benchtasks {
namespace {

namespace extension = executorch::extension;
using executorch::aten::Tensor;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::Result;
using executorch::runtime::Tag;
using executorch::runtime::TensorInfo;

// By ScalarType, as in runtimes/executorch/pte.py.
constexpr const char* kDtypes[] = {
    "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32",
    "complex64", "complex128", "bool", "qint8", "quint8", "qint32", "bfloat16", "quint4x2",
    "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8", "bits16", "float8_e5m2", "float8_e4m3fn",
    "float8_e5m2fnuz", "float8_e4m3fnuz", "uint16", "uint32", "uint64",
};

std::string dtype(executorch::aten::ScalarType type) {
  const auto index = static_cast<size_t>(type);
  if (index < std::size(kDtypes)) return kDtypes[index];
  throw Failure("runner-failed", "scalar type " + std::to_string(index) + " is unknown");
}

// In executor_runner's words, so that the host explains both runners' failures alike.
void check(Error error, const char* what) {
  if (error == Error::Ok) return;
  char status[16];
  std::snprintf(status, sizeof status, "0x%x", static_cast<unsigned>(error));
  throw Failure("runner-failed", std::string(what) + " failed with status " + status);
}

template <typename T>
T take(Result<T> result, const char* what) {
  check(result.error(), what);
  return std::move(*result);
}

Bytes in_c_order(const Tensor& tensor) {
  Bytes bytes(tensor.nbytes());
  const size_t width = tensor.element_size();
  const auto* values = static_cast<const uint8_t*>(tensor.const_data_ptr());
  const auto sizes = tensor.sizes();
  const auto strides = tensor.strides();
  for (size_t index = 0; index < bytes.size() / width; ++index) {
    size_t at = 0;
    for (size_t dim = sizes.size(), rest = index; dim-- > 0; rest /= sizes[dim]) {
      at += rest % sizes[dim] * strides[dim];
    }
    std::memcpy(&bytes[index * width], values + at * width, width);
  }
  return bytes;
}

Output plain(const char* kind, const void* value, size_t size) {
  const auto* first = static_cast<const uint8_t*>(value);
  return {kind, std::nullopt, Bytes(first, first + size)};
}

template <typename T>
Output plain(const char* kind, T value) {
  return plain(kind, &value, sizeof value);
}

Output describe(const EValue& value) {
  if (value.isTensor()) {
    const Tensor& tensor = value.toTensor();
    const Shape shape(tensor.sizes().begin(), tensor.sizes().end());
    return {dtype(tensor.scalar_type()), shape, in_c_order(tensor)};
  }
  if (value.isInt()) return plain("int", value.toInt());
  if (value.isDouble()) return plain("double", value.toDouble());
  if (value.isBool()) return plain("bool", value.toBool());
  if (value.isString()) return plain("string", value.toString().data(), value.toString().size());
  return {value.isNone() ? "none" : "list", std::nullopt, {}};
}

#ifdef BENCHTASKS_TRACER
struct Tracer {
  executorch::runtime::EventTracer* events() { return &generator; }

  void write(const std::string& path) {
    const auto dump = generator.get_etdump_data();
    const std::unique_ptr<void, void (*)(void*)> owner(dump.buf, std::free);
    write_file(path, dump.buf, dump.size);
  }

  executorch::etdump::ETDumpGen generator;
};
#else
struct Tracer {
  Tracer() { throw Failure("no-tracer", "it was built without the event tracer"); }
  executorch::runtime::EventTracer* events() { return nullptr; }
  void write(const std::string&) {}
};
#endif

struct TensorInput {
  Bytes values;
  // An unplanned input is used in place and may be written to, so the method gets this copy.
  Bytes lent;
  extension::TensorPtr tensor;
};

class ExecuTorch final : public Adapter {
 public:
  // Threads are chosen as executor_runner chooses them, so that the two runners agree.
  explicit ExecuTorch(const Options& options) : options_(options) {
    executorch::runtime::runtime_init();
    pool_ = extension::threadpool::get_threadpool();
    if (!pool_) throw Failure("runner-failed", "ExecuTorch can't read this device's CPU layout");
    const uint32_t threads =
        options.threads ? options.threads : extension::cpuinfo::get_num_performant_cores();
    if (threads) pool_->_unsafe_reset_threadpool(threads);
    if (options.threads == 1) no_pool_.emplace();
    if (!options.trace.empty()) tracer_.emplace();
  }

  // Reads the weights rather than mapping them: mapped ones would load in the first iteration.
  void load() override {
    module_.emplace(options_.model, options_.data, extension::Module::LoadMode::File, nullptr,
                    nullptr, nullptr, /*share_memory_arenas=*/options_.setting("cache") == "shared");
    check(module_->load(), "Loading of the program");
    const std::string name = options_.method.empty()
                                 ? take(module_->program()->get_method_name(0), "Finding a method")
                                 : options_.method;
    method_ = of_one_token_ = load_method(name, tracer_ ? tracer_->events() : nullptr);
    const std::string prefill = options_.setting("prefill");
    of_several_tokens_ = prefill.empty() ? method_ : load_method(prefill, nullptr);
  }

  bool resizes() const override { return true; }

  void prepare() override {
    inputs_.clear();
    tensors_.clear();
    output_buffers_.clear();
    give_room_for_outputs(*of_one_token_);
    if (of_several_tokens_ != of_one_token_) give_room_for_outputs(*of_several_tokens_);
    if (options_.workload.new_tokens) return;
    const auto meta = method_->method_meta();
    for (size_t i = 0; i < meta.num_inputs(); ++i) {
      const bool is_tensor = take(meta.input_tag(i), "Preparing inputs") == Tag::Tensor;
      inputs_.push_back(is_tensor ? add_tensor(take(meta.input_tensor_meta(i), "Preparing inputs"))
                                  : method_->get_input(i));
    }
  }

  // Before every execution, because memory planning reuses the inputs' space.
  void set_inputs() override {
    for (TensorInput& input : tensors_) {
      std::copy_n(input.values.begin(), input.lent.size(), input.lent.begin());
    }
    check(method_->set_inputs({inputs_.data(), inputs_.size()}), "Preparing inputs");
  }

  // A method with room for several positions takes each token's, and any other only the first.
  void set_tokens(const int64_t* ids, int64_t count, int64_t position) override {
    method_ = count == 1 ? of_one_token_ : of_several_tokens_;
    const auto meta = method_->method_meta();
    const TensorInfo of_ids = take(meta.input_tensor_meta(0), "Preparing inputs");
    const TensorInfo of_positions = take(meta.input_tensor_meta(1), "Preparing inputs");
    const bool takes_each = !of_positions.sizes().empty() && of_positions.sizes()[0] > 1;
    std::vector<int64_t> positions(takes_each ? count : 1);
    std::iota(positions.begin(), positions.end(), position);
    inputs_ = {ids_.set(of_ids, {ids, ids + count}), positions_.set(of_positions, positions)};
    set_inputs();
  }

  int64_t likeliest_token() override { return likeliest(method_->get_output(0).toTensor()); }

  void run() override { check(method_->execute(), "Execution of method"); }

  std::vector<Output> outputs() override {
    std::vector<Output> all;
    for (size_t i = 0; i < method_->outputs_size(); ++i) {
      all.push_back(describe(method_->get_output(i)));
    }
    return all;
  }

  Effective effective() override {
    return {{"threads", static_cast<int64_t>(pool_->get_thread_count())}};
  }

  void finish() override {
    if (tracer_) tracer_->write(options_.trace);
  }

 private:
  extension::Method* load_method(const std::string& name, executorch::runtime::EventTracer* events) {
    check(module_->load_method(name, nullptr, events), "Loading of method");
    return take(module_->method(name), "Loading of method");
  }

  void give_room_for_outputs(extension::Method& method) {
    const auto meta = method.method_meta();
    for (size_t i = 0; i < meta.num_outputs(); ++i) {
      if (take(meta.output_tag(i), "Preparing outputs") != Tag::Tensor) continue;
      const TensorInfo info = take(meta.output_tensor_meta(i), "Preparing outputs");
      if (info.is_memory_planned() || info.nbytes() == 0) continue;
      Bytes& buffer = output_buffers_.emplace_back(info.nbytes());
      check(method.set_output_data_ptr(buffer.data(), buffer.size(), i), "Preparing outputs");
    }
  }

  // The files are those of the tensors alone, each laid out in its tensor's dim order.
  EValue add_tensor(const TensorInfo& info) {
    const size_t index = tensors_.size();
    std::vector<int32_t> sizes(info.sizes().begin(), info.sizes().end());
    if (index < options_.inputs.size() && options_.inputs[index].shape) {
      const Shape& shape = *options_.inputs[index].shape;
      if (shape.size() != sizes.size()) {
        throw Failure("bad-input", "input " + std::to_string(index) + " has another rank");
      }
      sizes.assign(shape.begin(), shape.end());
    }
    size_t size = executorch::runtime::elementSize(info.scalar_type());
    for (const int32_t length : sizes) size *= length;

    TensorInput& input = tensors_.emplace_back();
    input.values = input_bytes(options_, index, dtype(info.scalar_type()), size);
    input.values.reserve(1);  // the runtime refuses a null pointer, even for no values
    if (!info.is_memory_planned()) input.lent = input.values;
    input.tensor = extension::make_tensor_ptr(
        std::move(sizes), input.lent.empty() ? input.values.data() : input.lent.data(),
        {info.dim_order().begin(), info.dim_order().end()}, {}, info.scalar_type());
    return *input.tensor;
  }

  const Options& options_;
  extension::threadpool::ThreadPool* pool_ = nullptr;
  std::optional<extension::threadpool::NoThreadPoolGuard> no_pool_;
  std::optional<Tracer> tracer_;
  std::optional<extension::Module> module_;
  extension::Method* method_ = nullptr;  // the one to run next
  // All three are the same, but for a language model with a method of its own for the prompt.
  extension::Method *of_one_token_ = nullptr, *of_several_tokens_ = nullptr;
  Numbers ids_, positions_;
  std::vector<TensorInput> tensors_;
  std::vector<EValue> inputs_;
  std::vector<Bytes> output_buffers_;
};

}  // namespace

std::unique_ptr<Adapter> make_adapter(const Options& options) {
  return std::make_unique<ExecuTorch>(options);
}

}  // namespace benchtasks
