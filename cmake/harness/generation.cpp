#include "generation.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "records.h"

namespace benchtasks {
namespace {

constexpr int64_t kMostTimes = 1 << 16;  // that are kept, however long the run
// A generation's times: its prefill, its first token, and then each decode step.
constexpr size_t kPrefill = 0, kFirstToken = 1, kSteps = 2;

// The same for every model with that vocabulary, on every device.
std::vector<int64_t> seeded_ids(int64_t count, int64_t vocabulary, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<int64_t> ids(count);
  for (int64_t& id : ids) id = random() % vocabulary;
  return ids;
}

// The host has checked that they are within the vocabulary. Their width follows from the shape.
std::vector<int64_t> first_ids(const Input& input, int64_t count) {
  const Bytes bytes = read_file(input.path);
  const int64_t held = input.shape && !input.shape->empty() ? input.shape->back() : 0;
  if (held < count || bytes.size() % held || bytes.size() / held > sizeof(int64_t)) {
    throw Failure("bad-input", "the prompt's file doesn't hold " + json(count) + " ids");
  }
  const size_t width = bytes.size() / held;
  std::vector<int64_t> ids(count);
  for (int64_t i = 0; i < count; ++i) {
    std::copy_n(&bytes[i * width], width, reinterpret_cast<uint8_t*>(&ids[i]));
  }
  return ids;
}

class Generator final : public Adapter {
 public:
  Generator(std::unique_ptr<Adapter> model, const Options& options)
      : model_(std::move(model)),
        options_(options),
        work_(options.workload),
        made_(work_.new_tokens),
        times_(kSteps + work_.new_tokens - 1) {}

  void load() override { model_->load(); }

  // A generation writes only past the depth, so the cache is filled to there just once.
  void prepare() override {
    prompt_ = options_.inputs.empty() ? seeded_ids(work_.prompt_tokens, work_.vocabulary, 1)
                                      : first_ids(options_.inputs[0], work_.prompt_tokens);
    model_->prepare();
    feed(seeded_ids(work_.depth, work_.vocabulary, 2), 0);
    room_ = std::max<int64_t>(2, kMostTimes / times_.size() / 2 * 2);
    if (!options_.duration.count()) room_ = std::min(room_, (options_.iterations / 2 + 1) * 2);
    kept_times_.resize(room_ * times_.size());
  }

  void run() override {
    const auto start = Clock::now();
    times_[kPrefill] = feed(prompt_, work_.depth);
    made_[0] = model_->likeliest_token();
    times_[kFirstToken] = Clock::now() - start;
    for (int64_t i = 1; i < work_.new_tokens; ++i) {
      times_[kSteps + i - 1] = call(&made_[i - 1], 1, work_.depth + work_.prompt_tokens + i - 1);
      made_[i] = model_->likeliest_token();
    }
    if (first_made_.empty()) {
      first_made_ = made_;
      cold_ = times_[kFirstToken];
    }
  }

  Clock::duration sample(Clock::duration) override {
    const auto decode = std::accumulate(times_.begin() + kSteps, times_.end(), Clock::duration());
    if (warmed_up_) {
      prefill_ += times_[kPrefill];
      decode_ += decode;
      if (count_++ % stride_ == 0) keep();
    }
    return work_.new_tokens > 1 ? decode / (work_.new_tokens - 1) : times_[kPrefill];
  }

  void warmed_up() override {
    warmed_up_ = true;
    model_->warmed_up();
  }

  std::vector<Output> outputs() override {
    const auto* bytes = reinterpret_cast<const uint8_t*>(made_.data());
    std::vector<Output> all = model_->outputs();
    all.insert(all.begin(), {"int64", Shape{work_.new_tokens},
                             Bytes(bytes, bytes + made_.size() * sizeof(int64_t))});
    return all;
  }

  Effective effective() override { return model_->effective(); }

  void finish() override {
    model_->finish();
    emit_times("times", kept_times_.data(), kept_ * times_.size());
    emit("generation", "\"count\":" + json(count_) + ",\"kept\":" + json(kept_) +
                           ",\"prefill_ns\":" + json(prefill_) + ",\"decode_ns\":" + json(decode_) +
                           ",\"cold_ns\":" + json(cold_) +
                           ",\"tokens\":" + json(first_made_.data(), first_made_.size()));
  }

 private:
  // The model's own time for one call.
  Clock::duration call(const int64_t* ids, int64_t count, int64_t position) {
    model_->set_tokens(ids, count, position);
    const auto start = Clock::now();
    model_->run();
    return Clock::now() - start;
  }

  // Likewise for some tokens, in as few calls as it allows.
  Clock::duration feed(const std::vector<int64_t>& ids, int64_t position) {
    Clock::duration spent{};
    for (int64_t done = 0, total = ids.size(); done < total;) {
      int64_t count = std::min(work_.chunk, total - done);
      if (work_.whole_chunks && count < work_.chunk) count = 1;
      spent += call(&ids[done], count, position + done);
      done += count;
    }
    return spent;
  }

  // Once the room is full, every second one goes, and half as many are kept from then on.
  void keep() {
    const size_t width = times_.size();
    std::copy_n(times_.begin(), width, &kept_times_[kept_++ * width]);
    if (kept_ < room_) return;
    kept_ /= 2;
    stride_ *= 2;
    for (int64_t i = 1; i < kept_; ++i) {
      std::copy_n(&kept_times_[2 * i * width], width, &kept_times_[i * width]);
    }
  }

  const std::unique_ptr<Adapter> model_;
  const Options& options_;
  const Workload& work_;
  std::vector<int64_t> prompt_, made_, first_made_;
  std::vector<Clock::duration> times_, kept_times_;
  Clock::duration cold_{}, prefill_{}, decode_{};
  int64_t count_ = 0, kept_ = 0, room_ = 0, stride_ = 1;
  bool warmed_up_ = false;
};

}  // namespace

std::unique_ptr<Adapter> generating(std::unique_ptr<Adapter> model, const Options& options) {
  const Workload& work = options.workload;
  if (!work.prompt_tokens || !work.vocabulary || !work.chunk) {
    throw Failure("runner-usage", "--new-tokens needs --prompt-tokens, --vocabulary and --chunk");
  }
  return std::make_unique<Generator>(std::move(model), options);
}

}  // namespace benchtasks
