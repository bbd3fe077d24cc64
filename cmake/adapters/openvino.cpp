// OpenVINO, through the C++ libraries in its wheel.
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <openvino/runtime/core.hpp>
#include <sstream>

#include "harness.h"
#include "shapes.h"

namespace benchtasks {
namespace {

// Whether each element is a number in whole bytes of its own.
bool is_plain(const ov::element::Type& type) {
  return type != ov::element::string && type.bitwidth() >= 8;
}

std::string dtype(const ov::element::Type& type) {
  static const std::map<std::string, std::string> kNames = {
      {"boolean", "bool"},         {"bf16", "bfloat16"},         {"f8e4m3", "float8_e4m3fn"},
      {"f8e5m2", "float8_e5m2"},   {"f8e8m0", "float8_e8m0fnu"},
  };
  if (const auto found = kNames.find(type.to_string()); found != kNames.end()) return found->second;
  if (!is_plain(type)) return type.to_string();
  const char* kind = type.is_real() ? "float" : type.is_signed() ? "int" : "uint";
  return kind + std::to_string(type.bitwidth());
}

// Text comes as a line for each element, and values narrower than a byte stay packed.
Output describe(ov::Tensor tensor) {
  const ov::element::Type type = tensor.get_element_type();
  Output output{dtype(type), std::nullopt, {}};
  if (type == ov::element::string) {
    for (size_t i = 0; i < tensor.get_size(); ++i) {
      const std::string& text = tensor.data<std::string>()[i];
      output.bytes.insert(output.bytes.end(), text.begin(), text.end());
      output.bytes.push_back('\n');
    }
    return output;
  }
  const auto* first = static_cast<const uint8_t*>(tensor.data());
  output.bytes.assign(first, first + tensor.get_byte_size());
  const ov::Shape shape = tensor.get_shape();
  if (is_plain(type)) output.shape.emplace(shape.begin(), shape.end());
  return output;
}

int64_t least_first_dimension(const ov::PartialShape& shape) {
  if (shape.rank().is_dynamic() || shape.size() == 0) return 1;
  return std::max<int64_t>(shape[0].get_min_length(), 1);
}

// Not every device's plugin can tell.
std::vector<ov::VariableState> states_of(ov::InferRequest& request) {
  try {
    return request.query_state();
  } catch (const ov::Exception&) {
    return {};
  }
}

std::optional<Shape> declared(const ov::PartialShape& shape) {
  if (shape.rank().is_dynamic()) return std::nullopt;
  Shape lengths;
  for (const auto& length : shape) lengths.push_back(length.is_static() ? length.get_length() : -1);
  return lengths;
}

// Tells the measuring thread which requests have ended, and when.
class Completions {
 public:
  struct Entry {
    size_t request;
    Clock::time_point time;
    std::exception_ptr error;
  };

  void add(size_t request, std::exception_ptr error) {
    const auto now = Clock::now();
    const std::lock_guard lock(mutex_);
    entries_.push_back({request, now, error});
    added_.notify_one();
  }

  Entry take() {
    std::unique_lock lock(mutex_);
    added_.wait(lock, [this] { return !entries_.empty(); });
    const Entry entry = entries_.front();
    entries_.pop_front();
    return entry;
  }

 private:
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<Entry> entries_;
};

class OpenVino final : public Adapter {
 public:
  explicit OpenVino(const Options& options)
      : options_(options),
        device_(options.setting("device", "CPU")),
        async_(options.setting("api") == "async") {
    core_.get_versions(device_);  // loads the plugin, which is no part of loading a model
  }

  void load() override {
    const auto model = core_.read_model(options_.model);
    fix_shapes(*model);
    compiled_ = core_.compile_model(model, device_, configuration());
  }

  void prepare() override {
    const std::string asked = options_.setting("nireq");
    states_.clear();
    requests_.resize(!async_         ? 1
                     : asked.empty() ? compiled_.get_property(ov::optimal_number_of_infer_requests)
                                     : std::stoul(asked));
    for (size_t r = 0; r < requests_.size(); ++r) {
      ov::InferRequest& request = requests_[r] = compiled_.create_infer_request();
      if (async_) request.set_callback([this, r](auto error) { completions_.add(r, error); });
      for (size_t i = 0; i < compiled_.inputs().size(); ++i) {
        ov::Tensor tensor = request.get_input_tensor(i);
        const Bytes values =
            input_bytes(options_, i, dtype(tensor.get_element_type()), tensor.get_byte_size());
        if (!values.empty()) std::memcpy(tensor.data(), values.data(), values.size());
      }
      states_.push_back(states_of(request));
    }
  }

  void set_inputs() override { reset_state(0); }

  void run() override {
    if (!tracing()) return requests_[0].infer();
    const auto start = Clock::now();
    requests_[0].infer();
    traced_ += Clock::now() - start;
  }

  std::optional<Batch> run_batch(int64_t count) override {
    if (!async_) return std::nullopt;
    std::vector<Clock::duration> latencies(count);
    std::vector<Clock::time_point> starts(requests_.size());
    int64_t started = 0;
    const auto start = [&](size_t request) {
      ++started;
      reset_state(request);
      starts[request] = Clock::now();
      requests_[request].start_async();
    };
    const auto begin = Clock::now();
    auto end = begin;
    for (size_t r = 0; r < requests_.size() && started < count; ++r) start(r);
    for (int64_t done = 0; done < count; ++done) {
      const auto ended = completions_.take();
      if (ended.error) std::rethrow_exception(ended.error);
      latencies[done] = ended.time - starts[ended.request];
      end = std::max(end, ended.time);
      // Its callback may not have returned yet, and until then a restart can lose the next one.
      requests_[ended.request].wait();
      if (started < count) start(ended.request);
      progress(done + 1);
    }
    return Batch{std::move(latencies), end - begin};
  }

  void warmed_up() override {
    if (tracing() && options_.warmup) warm_counters_ = requests_[0].get_profiling_info();
    traced_ = {};
  }

  std::vector<Output> outputs() override {
    std::vector<Output> all;
    for (size_t i = 0; i < compiled_.outputs().size(); ++i) {
      all.push_back(describe(requests_[0].get_output_tensor(i)));
    }
    return all;
  }

  Effective effective() override {
    Effective found{{"api", async_ ? "async" : "sync"},
                    {"nireq", static_cast<int64_t>(requests_.size())},
                    {"version", ov::get_openvino_version().buildNumber}};
    if (const auto text = property("EXECUTION_DEVICES")) found["execution_devices"] = *text;
    if (const auto text = property("INFERENCE_PRECISION_HINT")) found["infer_precision"] = *text;
    if (const auto text = property("INFERENCE_NUM_THREADS")) found["threads"] = std::stoll(*text);
    if (const auto text = property("NUM_STREAMS")) found["nstreams"] = *text;
    if (!states_[0].empty()) found["state"] = "reset";
    if (!guessed_shapes.empty()) found["guessed_shapes"] = guessed_shapes;
    return found;
  }

  // Microseconds per measured inference: in all, then each layer's with its type, kernel and name.
  void finish() override {
    if (!tracing()) return;
    const auto counters = requests_[0].get_profiling_info();
    // The CPU plugin averages over every inference so far; the others give the last one.
    const bool averaged = property("EXECUTION_DEVICES") == "CPU" && !warm_counters_.empty();
    std::ostringstream lines;
    lines << traced_.count() / options_.iterations << '\n';
    for (size_t i = 0; i < counters.size(); ++i) {
      const ov::ProfilingInfo& layer = counters[i];
      if (layer.status != ov::ProfilingInfo::Status::EXECUTED) continue;
      double micros = layer.real_time.count();
      if (averaged) {
        micros += (micros - warm_counters_.at(i).real_time.count()) * options_.warmup /
                  options_.iterations;
      }
      if (micros <= 0) continue;  // too short for a counter of whole microseconds
      std::string name = layer.node_name;
      std::replace(name.begin(), name.end(), '\n', ' ');
      lines << micros << '\t' << layer.node_type << '\t' << layer.exec_type << '\t'
            << name << '\n';
    }
    write_file(options_.trace, lines.str().data(), lines.str().size());
  }

 private:
  bool tracing() const { return !options_.trace.empty(); }

  // A cache that grew with each iteration would make the latency depend on their number.
  void reset_state(size_t request) {
    for (ov::VariableState& state : states_[request]) state.reset();
  }

  void fix_shapes(ov::Model& model) const {
    const auto inputs = model.inputs();
    check_input_count(options_, inputs.size());
    std::map<size_t, ov::PartialShape> fixed;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto& type = inputs[i].get_element_type(); type.is_static() && !is_plain(type)) {
        throw Failure("unsupported-type",
                      "input " + std::to_string(i) + " is of the type " + type.to_string());
      }
      const ov::PartialShape& shape = inputs[i].get_partial_shape();
      const ov::PartialShape wanted(
          shape_to_run(options_, i, declared(shape), least_first_dimension(shape)));
      if (!shape.compatible(wanted)) {
        throw Failure("bad-input", "input " + std::to_string(i) + " takes the shape " +
                                       shape.to_string() + ", not " + wanted.to_string());
      }
      if (shape.is_dynamic()) fixed[i] = wanted;
    }
    if (!fixed.empty()) model.reshape(fixed);
  }

  // As benchmark_app chooses: a hint that suits the API, unless the user tunes by hand.
  ov::AnyMap configuration() const {
    ov::AnyMap config;
    const std::string streams = options_.setting("nstreams");
    const std::string precision = options_.setting("precision");
    const std::string requests = options_.setting("nireq");
    if (streams.empty() && !options_.threads) {
      config["PERFORMANCE_HINT"] = async_ ? "THROUGHPUT" : "LATENCY";
    }
    if (!requests.empty()) config["PERFORMANCE_HINT_NUM_REQUESTS"] = requests;
    if (!streams.empty()) config["NUM_STREAMS"] = streams;
    if (!precision.empty()) config["INFERENCE_PRECISION_HINT"] = precision;
    if (tracing()) config["PERF_COUNT"] = "YES";
    // Threads are the CPU's, which may stand behind AUTO or HETERO. Other devices refuse them.
    if (options_.threads) {
      const ov::AnyMap threads{ov::inference_num_threads(options_.threads)};
      config.insert(ov::device::properties("CPU", threads));
    }
    return config;
  }

  // Which properties a compiled model has depends on its device.
  std::optional<std::string> property(const std::string& name) const {
    try {
      return compiled_.get_property(name).as<std::string>();
    } catch (const ov::Exception&) {
      return std::nullopt;
    }
  }

  const Options& options_;
  const std::string device_;
  const bool async_;
  ov::Core core_;
  ov::CompiledModel compiled_;
  Completions completions_;  // outlives the requests, which wait for their callbacks
  std::vector<ov::InferRequest> requests_;
  std::vector<std::vector<ov::VariableState>> states_;  // of each request
  std::vector<ov::ProfilingInfo> warm_counters_;
  std::chrono::duration<double, std::micro> traced_{};
};

}  // namespace

std::unique_ptr<Adapter> make_adapter(const Options& options) {
  return std::make_unique<OpenVino>(options);
}

}  // namespace benchtasks
