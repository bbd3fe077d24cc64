// Measures one model through an adapter, and prints what it saw as JSON lines.
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <new>

#include "harness.h"

namespace benchtasks {
namespace {

// The host looks for these bytes to tell this program from a runtime's own tool.
constexpr char kIdentity[] = "benchtasks-harness/1";
constexpr auto kProgressEvery = std::chrono::milliseconds(500);
constexpr size_t kSamplesPerLine = 1000;

int64_t done_before_phase = 0;
int64_t iteration = 0;  // the one under way, from 1; 0 outside of any
Clock::time_point last_progress;

std::string quote(const std::string& text) {
  std::string json = "\"";
  for (const unsigned char c : text) {
    if (c < 0x20 || c == '"' || c == '\\') {
      char escape[7];
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      json += escape;
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string json(int64_t number) { return std::to_string(number); }
std::string json(const std::string& text) { return quote(text); }
std::string json(Clock::duration time) {
  return std::to_string(std::chrono::nanoseconds(time).count());
}

template <typename T>
std::string json(const T* first, size_t count) {
  std::string list;
  for (size_t i = 0; i < count; ++i) list += (i ? "," : "") + json(first[i]);
  return '[' + list + ']';
}

std::string json(const Effective& settings) {
  std::string fields;
  for (const auto& [key, value] : settings) {
    fields += (fields.empty() ? "" : ",") + quote(key) + ':' +
              std::visit([](const auto& held) { return json(held); }, value);
  }
  return '{' + fields + '}';
}

// A runtime may have left a line of its own unfinished, so a record can start anywhere in one.
void emit(const char* event, const std::string& fields) {
  std::printf("{\"event\":\"%s\",%s}\n", event, fields.c_str());
  std::fflush(stdout);
}

// On Linux, ru_maxrss starts at the parent's peak; VmHWM starts afresh with each program.
std::string peak_memory() {
#ifdef __APPLE__
  rusage usage;
  if (getrusage(RUSAGE_SELF, &usage) == 0) return std::to_string(usage.ru_maxrss);
#else
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("VmHWM:", 0) == 0) return json(std::stoll(line.substr(6)) * 1024);
  }
#endif
  return "null";
}

struct Phase {
  std::vector<Clock::duration> latencies;
  std::optional<Clock::duration> elapsed;  // only where requests overlapped
};

Phase run_phase(Adapter& adapter, int64_t count) {
  if (count == 0) return {};
  if (auto batch = adapter.run_batch(count)) return {std::move(batch->latencies), batch->elapsed};
  // Filled now, so that no page of it is first touched between iterations.
  std::vector<Clock::duration> latencies(count);
  for (int64_t i = 0; i < count; ++i) {
    iteration = done_before_phase + i + 1;
    adapter.set_inputs();
    const auto start = Clock::now();
    adapter.run();
    latencies[i] = Clock::now() - start;
    progress(i + 1);
  }
  iteration = 0;
  return {std::move(latencies), std::nullopt};
}

void emit_latencies(const char* event, const std::vector<Clock::duration>& latencies) {
  for (size_t at = 0; at < latencies.size(); at += kSamplesPerLine) {
    emit(event, "\"ns\":" + json(&latencies[at], std::min(kSamplesPerLine, latencies.size() - at)));
  }
}

void write_outputs(Adapter& adapter) {
  std::string list;
  int64_t index = 0;
  for (const Output& output : adapter.outputs()) {
    write_file("output-" + json(index) + ".bin", output.bytes.data(), output.bytes.size());
    const auto& shape = output.shape;
    list += (index++ ? ",{\"dtype\":" : "{\"dtype\":") + quote(output.dtype) +
            ",\"shape\":" + (shape ? json(shape->data(), shape->size()) : "null") + '}';
  }
  list = '[' + list + "]\n";
  write_file("outputs.json", list.data(), list.size());
}

void measure(const Options& options) {
  const auto adapter = make_adapter(options);
  const auto start = Clock::now();
  adapter->load();
  emit("loaded", "\"ns\":" + json(Clock::now() - start));
  adapter->prepare();

  last_progress = Clock::now();
  const Phase warmup = run_phase(*adapter, options.warmup);
  adapter->warmed_up();
  done_before_phase = options.warmup;
  const Phase measured = run_phase(*adapter, options.iterations);
  const std::string peak = peak_memory();  // before the reports add to it

  emit_latencies("warmup", warmup.latencies);
  emit_latencies("samples", measured.latencies);
  if (options.outputs) write_outputs(*adapter);
  const Effective effective = adapter->effective();
  adapter->finish();
  emit("done", "\"effective\":" + json(effective) + ",\"peak_rss_bytes\":" + peak +
                   ",\"elapsed_ns\":" + (measured.elapsed ? json(*measured.elapsed) : "null"));
}

int fail(const std::string& code, const std::string& message) {
  const std::string when = iteration ? ",\"iteration\":" + json(iteration) : "";
  emit("error", "\"code\":" + quote(code) + ",\"message\":" + quote(message) + when);
  return 1;
}

}  // namespace

void progress(int64_t done) {
  const auto now = Clock::now();
  if (now - last_progress < kProgressEvery) return;
  last_progress = now;
  emit("progress", "\"done\":" + json(done_before_phase + done));
}

}  // namespace benchtasks

int main(int argc, char** argv) {
  using namespace benchtasks;
  emit("started", "\"harness\":" + quote(kIdentity));
  if (argc == 2 && argv[1] == std::string("--version")) return 0;
  try {
    measure(parse_options(argc, argv));
    return 0;
  } catch (const Failure& failure) {
    return fail(failure.code, failure.what());
  } catch (const std::bad_alloc&) {
    return fail("out-of-memory", "an allocation failed");
  } catch (const std::exception& error) {
    return fail("runner-failed", error.what());
  }
}
