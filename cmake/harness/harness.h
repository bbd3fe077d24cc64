// What an adapter gives the measuring harness, and what it may use in return.
//
// The harness calls, in this order:
//   make_adapter                    not timed: process-wide set-up, such as the thread pool
//   load                            timed, as the load time
//   prepare                         not timed: input and output buffers
//   set_inputs, run                 once for each warm-up iteration; only `run` is timed
//   warmed_up
//   set_inputs, run                 once for each measured iteration, and each lead-in to a turn
//   outputs                         only when they were asked for
//   effective, finish
// For a set of samples, it makes another adapter. That gets `load`, and then for each sample, with
// `Options::inputs` changed: prepare, set_inputs, run, outputs.
// For a language model, `set_tokens` takes the place of `set_inputs`, and an iteration has many
// calls of `run`: see generation.h.
// Any of them may throw. A Failure reaches the user with its code.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace benchtasks {

using Clock = std::chrono::steady_clock;
using Shape = std::vector<int64_t>;
using Bytes = std::vector<uint8_t>;

struct Input {
  std::string path;             // raw values
  std::optional<Shape> shape;   // as it is to be run, where the host knows it
  std::optional<Bytes> values;  // a sample's, in place of those in the file
};

// What a language model does in each iteration. Without `new_tokens`, the model is no such.
struct Workload {
  int64_t prompt_tokens = 0, new_tokens = 0;
  int64_t depth = 0;          // tokens that are in the cache before the prompt
  int64_t vocabulary = 0;     // made-up ids lie below this
  int64_t chunk = 0;          // the most tokens that one call takes
  bool whole_chunks = false;  // it takes exactly so many, or else one
};

struct Options {
  std::string model;
  std::string method;  // empty: the runtime's default
  int threads = 0;     // 0: the runtime's default
  int64_t warmup = 1;
  int64_t iterations = 10;
  int64_t turns = 0;    // under a conductor: into how many stretches the iterations are split
  int64_t lead_in = 0;  // untimed iterations at the start of each
  std::chrono::nanoseconds duration{};     // stop after this; without a period, only then
  std::chrono::nanoseconds period{};       // from when one inference is due to the next
  std::string samples;                     // a file of further inputs, to run once each
  bool reload = false;                     // the model has state, so each of those loads it anew
  Workload workload;                       // with one, the only input is the prompt
  std::vector<Input> inputs;               // in order; without any, the inputs are ones
  std::vector<std::string> data;           // other files that the model needs
  std::string trace;                       // where the tracer writes; empty: attach none
  bool outputs = false;                    // whether to write the last iteration's outputs
  std::map<std::string, std::string> set;  // the adapter's own, from --set KEY=VALUE

  std::string setting(const std::string& key, const std::string& otherwise = "") const {
    const auto found = set.find(key);
    return found == set.end() ? otherwise : found->second;
  }
};

struct Output {
  std::string dtype;           // NumPy's name; for what is no tensor, its kind: int, string, ...
  std::optional<Shape> shape;  // none for what is no tensor
  Bytes bytes;                 // in C order
};

// Settings as the runtime reports them, such as {"threads", int64_t{4}}.
using Effective = std::map<std::string, std::variant<int64_t, std::string>>;

// Requests that ran at the same time, so that their latencies don't add up to `elapsed`.
struct Batch {
  std::vector<Clock::duration> latencies;
  Clock::duration elapsed;
};

class Adapter {
 public:
  virtual ~Adapter() = default;

  virtual void load() = 0;
  virtual void prepare() {}
  virtual void set_inputs() {}
  virtual void run() = 0;

  // For an asynchronous API: run exactly `count` overlapping requests, in place of as many
  // `set_inputs` and `run`. It is asked once for the warm-up and once for the measurement,
  // never for none. Call `progress` as requests end.
  virtual std::optional<Batch> run_batch(int64_t /*count*/) { return std::nullopt; }

  // For a language model: give the next `run` these tokens, the first at `position` in the cache.
  virtual void set_tokens(const int64_t* /*ids*/, int64_t /*count*/, int64_t /*position*/) {
    throw std::logic_error("this runtime runs no language models");
  }
  virtual int64_t likeliest_token() { return 0; }  // to follow them, after that `run`

  // The figure that stands for a timed iteration, given the time that its `run` took.
  virtual Clock::duration sample(Clock::duration took) { return took; }

  // Whether `prepare` takes inputs of other shapes than those that `load` saw.
  virtual bool resizes() const { return false; }

  virtual void warmed_up() {}
  virtual std::vector<Output> outputs() = 0;
  virtual Effective effective() = 0;
  virtual void finish() {}  // write the trace
};

// Each adapter defines this. `options` outlives the adapter.
std::unique_ptr<Adapter> make_adapter(const Options& options);

struct Failure : std::runtime_error {
  Failure(std::string code, const std::string& message)
      : std::runtime_error(message), code(std::move(code)) {}
  std::string code;
};

// Say that `done` iterations of this phase are over. Cheap, as it rarely prints.
// Call it from the thread that the harness called. `elapsed` is for a sustained run.
void progress(int64_t done, std::optional<Clock::duration> elapsed = std::nullopt);

// The values of input `index`: its file, which must hold `size` bytes, or else ones of `dtype`.
Bytes input_bytes(const Options& options, size_t index, const std::string& dtype, size_t size);

Bytes read_file(const std::string& path);
void write_file(const std::string& path, const void* data, size_t size);

Options parse_options(int argc, char** argv);

}  // namespace benchtasks
