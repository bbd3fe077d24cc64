#include "sustained.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "records.h"

namespace benchtasks {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t kMostSamples = 1 << 17;
constexpr size_t kMostStretches = 240;
constexpr auto kShortestStretch = std::chrono::microseconds(15625);  // its doublings reach 1 s
// A bin is 0.1% wider than the last, and the last ends after a day.
constexpr double kBinsPerE = 1000;
constexpr size_t kBins = 33000;

}  // namespace

// Everything is filled now, so that no page is first touched between iterations.
SustainedRun::SustainedRun(const Options& options)
    : options_(options),
      histogram_(kBins),
      stretches_(kMostStretches),
      stretch_length_(kShortestStretch),
      starts_(options.period.count() ? std::min(options.iterations, kMostSamples) : kMostSamples),
      latencies_(starts_.size()) {}

void SustainedRun::run(Adapter& adapter, int64_t& iteration) {
  const nanoseconds period = options_.period, duration = options_.duration;
  const bool paced = period.count() > 0;
  const auto begin = Clock::now();
  while (!paced || count_ < options_.iterations) {
    if (count_ > 0 && duration.count() && elapsed_ >= duration) break;
    iteration = options_.warmup + count_ + 1;
    adapter.set_inputs();
    // An open loop: when an inference is due doesn't depend on when the last one ended.
    const auto due = begin + period * count_;
    if (paced) std::this_thread::sleep_until(due);
    const auto start = Clock::now();
    adapter.run();
    const auto end = Clock::now();

    const auto late = paced ? end - (due + period) : Clock::duration();
    const bool missed = late.count() > 0;
    missed_ += missed;
    most_late_ = std::max<Clock::duration>(most_late_, late);
    const auto latency = adapter.sample(end - start);
    keep_sample(start - begin, latency);
    add_to_stretch(start - begin, latency, missed);
    add_to_totals(latency);
    elapsed_ = end - begin;
    progress(count_, elapsed_);
  }
  iteration = 0;
}

void SustainedRun::keep_sample(Clock::duration start, Clock::duration latency) {
  if (count_ != next_to_keep_) return;
  starts_[kept_] = start;
  latencies_[kept_++] = latency;
  if (kept_ == kMostSamples) {
    kept_ /= 2;
    stride_ *= 2;
    for (size_t i = 0; i < kept_; ++i) {
      const size_t chosen = 2 * i + random_() % 2;
      starts_[i] = starts_[chosen];
      latencies_[i] = latencies_[chosen];
    }
  }
  next_to_keep_ = kept_ * stride_ + random_() % stride_;
}

void SustainedRun::add_to_stretch(Clock::duration start, Clock::duration latency, bool missed) {
  while (start >= stretch_length_ * static_cast<int64_t>(kMostStretches)) {
    stretch_length_ *= 2;
    for (size_t i = 0; i < kMostStretches / 2; ++i) {
      const Stretch one = stretches_[2 * i], next = stretches_[2 * i + 1];
      stretches_[i] = {one.count + next.count, one.missed + next.missed,
                       std::max(one.slowest, next.slowest)};
    }
    std::fill(stretches_.begin() + kMostStretches / 2, stretches_.end(), Stretch());
  }
  Stretch& stretch = stretches_[start / stretch_length_];
  stretch = {stretch.count + 1, stretch.missed + missed, std::max(stretch.slowest, latency)};
}

// The mean and the squares are Welford's.
void SustainedRun::add_to_totals(Clock::duration latency) {
  const double ns = nanoseconds(latency).count(), step = ns - mean_;
  mean_ += step / ++count_;
  squares_ += step * (ns - mean_);
  fastest_ = std::min(fastest_, latency);
  slowest_ = std::max(slowest_, latency);
  ++histogram_[std::min<size_t>(kBinsPerE * std::log(std::max(ns, 1.0)), kBins - 1)];
}

void SustainedRun::report() const {
  emit_times("samples", latencies_.data(), kept_);
  emit_times("starts", starts_.data(), kept_);
  std::string stretches, bins;
  for (size_t i = 0; i < kMostStretches; ++i) {
    const Stretch& stretch = stretches_[i];
    if (!stretch.count) continue;
    stretches += (stretches.empty() ? "[" : ",[") + json(static_cast<int64_t>(i)) + ',' +
                 json(stretch.count) + ',' + json(stretch.missed) + ',' + json(stretch.slowest) + ']';
  }
  for (size_t i = 0; i < kBins && stride_ > 1; ++i) {
    if (!histogram_[i]) continue;
    const int64_t middle = std::llround(std::exp((i + 0.5) / kBinsPerE));
    bins += (bins.empty() ? "[" : ",[") + json(middle) + ',' + json(histogram_[i]) + ']';
  }
  const int64_t mean = std::llround(mean_);
  const int64_t stdev = std::llround(std::sqrt(squares_ / std::max<int64_t>(count_ - 1, 1)));
  emit("sustained",
       "\"count\":" + json(count_) + ",\"kept\":" + json(static_cast<int64_t>(kept_)) +
           ",\"late\":" + json(missed_) + ",\"most_late_ns\":" + json(most_late_) +
           ",\"elapsed_ns\":" + json(elapsed_) + ",\"mean_ns\":" + json(mean) +
           ",\"stdev_ns\":" + json(stdev) + ",\"min_ns\":" + json(fastest_) +
           ",\"max_ns\":" + json(slowest_) + ",\"stretch_ns\":" + json(stretch_length_) +
           ",\"stretches\":[" + stretches + "],\"histogram\":[" + bins + ']');
}

}  // namespace benchtasks
