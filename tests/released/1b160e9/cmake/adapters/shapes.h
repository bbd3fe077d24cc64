// For runtimes whose models may leave dimensions open. runtimes/signature.py has the same rule.
#pragma once

#include <algorithm>

#include "harness.h"

namespace benchtasks {

// The shape to run input `index` with: the one given, else the model's with a batch of one.
// An open dimension is negative in `declared`, which is none where even the rank is open.
inline Shape shape_to_run(const Options& options, size_t index, std::optional<Shape> declared) {
  if (index < options.inputs.size() && options.inputs[index].shape) {
    return *options.inputs[index].shape;
  }
  if (declared && !declared->empty() && declared->front() < 0) declared->front() = 1;
  const auto open = [](int64_t length) { return length < 0; };
  if (!declared || std::any_of(declared->begin(), declared->end(), open)) {
    throw Failure("dynamic-shape", "input " + std::to_string(index) + " has no fixed shape");
  }
  return *declared;
}

inline void check_input_count(const Options& options, size_t count) {
  if (options.inputs.empty() || options.inputs.size() == count) return;
  throw Failure("bad-input", "the model takes " + std::to_string(count) + " inputs, not " +
                                 std::to_string(options.inputs.size()));
}

}  // namespace benchtasks
