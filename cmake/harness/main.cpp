// Measures one model through an adapter, and prints what it saw as JSON lines.
#include <new>

#include "conductor.h"
#include "generation.h"
#include "outputs.h"
#include "records.h"
#include "sustained.h"
#include "usage.h"

namespace benchtasks {
namespace {

// The host looks for these bytes to tell this program from a runtime's own tool.
constexpr char kIdentity[] = "benchtasks-harness/1";
constexpr auto kProgressEvery = std::chrono::milliseconds(500);

int64_t done_before_phase = 0;
int64_t iteration = 0;  // the one under way, from 1; 0 outside of any
int64_t sample = 0;     // likewise
Clock::time_point last_progress;

struct Phase {
  std::vector<Clock::duration> latencies;
  std::optional<Clock::duration> elapsed;  // only where requests overlapped
  Clock::duration active{};                // its wall time, less the waits for a turn
  int64_t inferences = 0;                  // the untimed ones too
  bool stopped = false;                    // by somebody else
};

Clock::duration run_once(Adapter& adapter) {
  adapter.set_inputs();
  const auto start = Clock::now();
  adapter.run();
  return Clock::now() - start;
}

// Time the iterations from `first` up to `end`, after `lead_in` untimed ones.
void run_stretch(Adapter& adapter, Phase& phase, int64_t first, int64_t end, int64_t lead_in) {
  const auto start = Clock::now();
  iteration = done_before_phase + first + 1;
  for (int64_t i = 0; i < lead_in; ++i) run_once(adapter);
  for (int64_t i = first; i < end; ++i) {
    iteration = done_before_phase + i + 1;
    phase.latencies[i] = adapter.sample(run_once(adapter));
    progress(i + 1);
  }
  iteration = 0;
  phase.active += Clock::now() - start;
  phase.inferences += lead_in + end - first;
  phase.stopped |= was_stopped();
}

// Filled now, so that no page of it is first touched between iterations.
Phase phase_of(int64_t count) { return {std::vector<Clock::duration>(count), std::nullopt}; }

void run_alone(Adapter& adapter, Phase& phase) {
  const int64_t count = phase.latencies.size();
  if (count == 0) return;
  if (auto batch = adapter.run_batch(count)) {
    phase = {std::move(batch->latencies), batch->elapsed, batch->elapsed, count, was_stopped()};
  } else {
    run_stretch(adapter, phase, 0, count, 0);
  }
}

void run_in_turns(Adapter& adapter, Phase& phase, const Options& options) {
  const auto edge = [&](int64_t turn) { return options.iterations * turn / options.turns; };
  for (int64_t turn = 0; turn < options.turns; ++turn) {
    await_turn();
    run_stretch(adapter, phase, edge(turn), edge(turn + 1), options.lead_in);
  }
}

void emit_usage(const Phase& phase, const Usage& used) {
  emit("usage", "\"inferences\":" + json(phase.inferences) + ",\"wall_ns\":" + json(phase.active) +
                    ",\"cpu_ns\":" + json(used.cpu) + ",\"waiting_ns\":" + json(used.waiting) +
                    ",\"preemptions\":" + json(used.preemptions) +
                    ",\"stopped\":" + (phase.stopped ? "true" : "false"));
}

void measure(const Options& options) {
  auto adapter = make_adapter(options);
  if (options.workload.new_tokens) adapter = generating(std::move(adapter), options);
  const auto start = Clock::now();
  adapter->load();
  emit("loaded", "\"ns\":" + json(Clock::now() - start));
  adapter->prepare();

  std::optional<SustainedRun> sustained;
  if (options.duration.count() || options.period.count()) sustained.emplace(options);
  Phase warmup = phase_of(options.warmup), measured = phase_of(sustained ? 0 : options.iterations);
  Usage::now();  // its first call is slow, and would chill the caches after the warm-up
  last_progress = Clock::now();
  run_alone(*adapter, warmup);
  adapter->warmed_up();
  done_before_phase = options.warmup;
  was_stopped();  // so far it did no harm
  const Usage before = Usage::now();
  if (sustained) {
    sustained->run(*adapter, iteration);
    measured = {{}, std::nullopt, sustained->elapsed(), sustained->count(), was_stopped()};
  } else if (options.turns) {
    run_in_turns(*adapter, measured, options);
  } else {
    run_alone(*adapter, measured);
  }
  const Usage used = Usage::now().since(before);
  if (options.turns) await_turn();  // the others' last turns come before anyone's report
  const auto peak = peak_memory();  // before the reports add to it

  emit_times("warmup", warmup.latencies.data(), warmup.latencies.size());
  emit_times("samples", measured.latencies.data(), measured.latencies.size());
  if (sustained) sustained->report();
  emit_usage(measured, used);
  if (options.outputs) write_outputs(*adapter);
  const Effective effective = adapter->effective();
  adapter->finish();
  if (!options.samples.empty()) {
    adapter.reset();
    run_samples(options, sample);
  }
  emit("done", "\"effective\":" + json(effective) + ",\"peak_rss_bytes\":" + json(peak) +
                   ",\"elapsed_ns\":" + json(measured.elapsed));
}

int fail(const std::string& code, const std::string& message) {
  std::string when = iteration ? ",\"iteration\":" + json(iteration) : "";
  if (sample) when = ",\"sample\":" + json(sample);
  emit("error", "\"code\":" + json(code) + ",\"message\":" + json(message) + when);
  return 1;
}

}  // namespace

void progress(int64_t done, std::optional<Clock::duration> elapsed) {
  const auto now = Clock::now();
  if (now - last_progress < kProgressEvery) return;
  last_progress = now;
  emit("progress", "\"done\":" + json(done_before_phase + done) + ",\"ns\":" + json(elapsed));
}

}  // namespace benchtasks

int main(int argc, char** argv) {
  using namespace benchtasks;
  emit("started", "\"harness\":" + json(kIdentity));
  if (argc == 2 && argv[1] == std::string("--version")) return 0;
  try {
    if (argc > 2 && argv[1] == std::string("--conduct")) {
      conduct(argc, argv);
    } else {
      watch_for_stops();
      measure(parse_options(argc, argv));
    }
    return 0;
  } catch (const Failure& failure) {
    return fail(failure.code, failure.what());
  } catch (const std::bad_alloc&) {
    return fail("out-of-memory", "an allocation failed");
  } catch (const std::exception& error) {
    return fail("runner-failed", error.what());
  }
}
