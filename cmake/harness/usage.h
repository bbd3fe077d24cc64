// What this process has had of the machine, as the kernel counts it.
#pragma once

#include "harness.h"

namespace benchtasks {

// Totals over all threads.
struct Usage {
  Clock::duration cpu;
  std::optional<Clock::duration> waiting;  // ready to run, but without a core
  int64_t preemptions;

  static Usage now();
  Usage since(const Usage& earlier) const;
};

std::optional<int64_t> peak_memory();

// For an adapter whose runtime doesn't tell how many threads it has started.
std::optional<int64_t> thread_count();

// Have `was_stopped` work. Call it before there are threads.
void watch_for_stops();

// Whether a signal has stopped and continued this process since the last call.
bool was_stopped();

}  // namespace benchtasks
