// A run that lasts for a time, or is paced, and whose memory doesn't grow with its length.
#pragma once

#include <random>

#include "harness.h"

namespace benchtasks {

class SustainedRun {
 public:
  explicit SustainedRun(const Options& options);

  // Run until the options' duration or iterations are over. `iteration` follows the one under way.
  void run(Adapter& adapter, int64_t& iteration);
  void report() const;

  int64_t count() const { return count_; }
  Clock::duration elapsed() const { return elapsed_; }

 private:
  void keep_sample(Clock::duration start, Clock::duration latency);
  void add_to_stretch(Clock::duration start, Clock::duration latency, bool missed);
  void add_to_totals(Clock::duration latency);

  struct Stretch {
    int64_t count = 0, missed = 0;
    Clock::duration slowest{};
  };

  const Options& options_;
  Clock::duration elapsed_{};

  // Of every inference.
  int64_t count_ = 0, missed_ = 0;
  double mean_ = 0, squares_ = 0;
  Clock::duration fastest_ = Clock::duration::max(), slowest_{}, most_late_{};
  std::vector<int64_t> histogram_;
  std::vector<Stretch> stretches_;
  Clock::duration stretch_length_;

  // One inference of each `stride_` in a row. It is drawn, lest a periodic slowdown be missed.
  std::vector<Clock::duration> starts_, latencies_;
  size_t kept_ = 0;
  int64_t stride_ = 1, next_to_keep_ = 0;
  std::minstd_rand random_;
};

}  // namespace benchtasks
