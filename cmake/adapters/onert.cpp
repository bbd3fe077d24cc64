// ONE's runtime, through the C API of the library in its wheel.
#include <dlfcn.h>

#include <cstdlib>
#include <sstream>

#include "harness.h"
#include "shapes.h"

// The wheel has no headers. Every function returns 0 for success, and explains itself on stderr.
extern "C" {
struct nnfw_session;
struct nnfw_tensorinfo {
  int dtype;
  int32_t rank;
  int32_t dims[6];
};
int nnfw_create_session(nnfw_session**);
int nnfw_close_session(nnfw_session*);
int nnfw_load_model_from_file(nnfw_session*, const char* path);
int nnfw_set_available_backends(nnfw_session*, const char* names);
int nnfw_set_workspace(nnfw_session*, const char* folder);
int nnfw_set_execute_config(nnfw_session*, int key, const char* value);
int nnfw_input_size(nnfw_session*, uint32_t*);
int nnfw_output_size(nnfw_session*, uint32_t*);
int nnfw_input_tensorinfo(nnfw_session*, uint32_t index, nnfw_tensorinfo*);
int nnfw_output_tensorinfo(nnfw_session*, uint32_t index, nnfw_tensorinfo*);
int nnfw_set_input_tensorinfo(nnfw_session*, uint32_t index, const nnfw_tensorinfo*);
int nnfw_prepare(nnfw_session*);
int nnfw_set_input(nnfw_session*, uint32_t index, int dtype, const void*, size_t);
int nnfw_set_output(nnfw_session*, uint32_t index, int dtype, void*, size_t);
int nnfw_run(nnfw_session*);
int nnfw_query_info_u32(nnfw_session*, int key, uint32_t*);
}

namespace benchtasks {
namespace {

constexpr int kInfoVersion = 0;
constexpr int kRunConfigTrace = 1;

struct Dtype {
  const char* name;
  size_t width;
};
// By NNFW_TYPE. Quantized values are passed as the integers that they are stored as.
constexpr Dtype kDtypes[] = {{"float32", 4}, {"int32", 4}, {"uint8", 1}, {"bool", 1},
                             {"uint8", 1},   {"int64", 8}, {"int8", 1},  {"int16", 2}};

void check(int status, const char* what) {
  if (status == 0) return;
  throw Failure("runner-failed",
                std::string(what) + " failed with status " + std::to_string(status));
}

const Dtype& dtype(const nnfw_tensorinfo& info) {
  if (static_cast<size_t>(info.dtype) < std::size(kDtypes)) return kDtypes[info.dtype];
  throw Failure("unsupported-type", "Unsupported tensor type: " + std::to_string(info.dtype));
}

Shape shape(const nnfw_tensorinfo& info) { return Shape(info.dims, info.dims + info.rank); }

size_t size(const nnfw_tensorinfo& info) {
  size_t bytes = dtype(info).width;
  for (const int64_t length : shape(info)) {
    if (length < 0) throw Failure("runner-failed", "an output's size is known only after a run");
    bytes *= length;
  }
  return bytes;
}

class One final : public Adapter {
 public:
  explicit One(const Options& options)
      : options_(options), backends_(options.setting("backends", "cpu")) {
    if (options.threads) setenv("NUM_THREADS", std::to_string(options.threads).c_str(), 1);
    check(nnfw_create_session(&session_), "Creating a session");
  }

  void load() override {
    if (tracing()) check(nnfw_set_workspace(session_, "."), "Choosing the trace's folder");
    check(nnfw_load_model_from_file(session_, options_.model.c_str()), "Loading the model");
    check(nnfw_set_available_backends(session_, backends_.c_str()), "Choosing the backends");
    fix_shapes();
    check(nnfw_prepare(session_), "Preparing the model");
  }

  void prepare() override {
    for (uint32_t i = 0; i < inputs_.size(); ++i) {
      const nnfw_tensorinfo info = describe(nnfw_input_tensorinfo, i);
      Bytes& values = inputs_[i] = input_bytes(options_, i, dtype(info).name, size(info));
      check(nnfw_set_input(session_, i, info.dtype, values.data(), values.size()),
            "Setting an input");
    }
    outputs_.resize(count(nnfw_output_size));
    for (uint32_t i = 0; i < outputs_.size(); ++i) {
      const nnfw_tensorinfo info = describe(nnfw_output_tensorinfo, i);
      Bytes& room = outputs_[i] = Bytes(size(info));
      check(nnfw_set_output(session_, i, info.dtype, room.data(), room.size()),
            "Setting an output");
    }
  }

  void run() override { check(nnfw_run(session_), "Running the model"); }

  void warmed_up() override {
    if (tracing()) check(nnfw_set_execute_config(session_, kRunConfigTrace, nullptr), "Tracing");
  }

  std::vector<Output> outputs() override {
    std::vector<Output> all;
    for (uint32_t i = 0; i < outputs_.size(); ++i) {
      const nnfw_tensorinfo info = describe(nnfw_output_tensorinfo, i);
      outputs_[i].resize(size(info));
      all.push_back({dtype(info).name, shape(info), outputs_[i]});
    }
    return all;
  }

  Effective effective() override {
    uint32_t packed = 0;
    check(nnfw_query_info_u32(nullptr, kInfoVersion, &packed), "Reading the version");
    const std::string version = std::to_string(packed >> 24) + '.' +
                                std::to_string(packed >> 8 & 0xffff) + '.' +
                                std::to_string(packed & 0xff);
    Effective found{{"backends", loaded_backends()}, {"version", version}};
    if (!guessed_shapes.empty()) found["guessed_shapes"] = guessed_shapes;
    return found;
  }

  // The trace is written as the session closes.
  void finish() override { check(nnfw_close_session(session_), "Closing the session"); }

 private:
  bool tracing() const { return !options_.trace.empty(); }

  uint32_t count(decltype(nnfw_input_size) query) const {
    uint32_t number = 0;
    check(query(session_, &number), "Counting tensors");
    return number;
  }

  nnfw_tensorinfo describe(decltype(nnfw_input_tensorinfo) query, uint32_t index) const {
    nnfw_tensorinfo info{};
    check(query(session_, index, &info), "Describing a tensor");
    return info;
  }

  void fix_shapes() {
    inputs_.resize(count(nnfw_input_size));
    check_input_count(options_, inputs_.size());
    for (uint32_t i = 0; i < inputs_.size(); ++i) {
      nnfw_tensorinfo info = describe(nnfw_input_tensorinfo, i);
      const Shape wanted = shape_to_run(options_, i, shape(info));
      if (wanted == shape(info)) continue;
      if (wanted.size() != static_cast<size_t>(info.rank)) {
        throw Failure("bad-input", "input " + std::to_string(i) + " has another rank");
      }
      std::copy(wanted.begin(), wanted.end(), info.dims);
      check(nnfw_set_input_tensorinfo(session_, i, &info), "Resizing an input");
    }
  }

  // ONE passes over a backend that it can't load without a word, so ask the loader.
  std::string loaded_backends() const {
    std::string loaded;
    std::istringstream names(backends_);
    for (std::string name; std::getline(names, name, ';');) {
      void* library = dlopen(("libbackend_" + name + ".so").c_str(), RTLD_LAZY | RTLD_NOLOAD);
      if (!library) continue;
      dlclose(library);
      loaded += (loaded.empty() ? "" : ",") + name;
    }
    return loaded;
  }

  const Options& options_;
  const std::string backends_;
  nnfw_session* session_ = nullptr;
  std::vector<Bytes> inputs_;
  std::vector<Bytes> outputs_;
};

}  // namespace

std::unique_ptr<Adapter> make_adapter(const Options& options) {
  return std::make_unique<One>(options);
}

}  // namespace benchtasks
