// For runtimes whose models may leave dimensions open. runtimes/signature.py has the same rule.
#pragma once

#include <algorithm>

#include "harness.h"

namespace benchtasks {

// The inputs whose shapes `shape_to_run` has guessed, in words. Report it as "guessed_shapes".
inline std::string guessed_shapes;

// The shape to run input `index` with: the one given, else the model's with an open first
// dimension at its `least`. An open dimension is negative in `declared`, which is none where even
// the rank is open.
inline Shape shape_to_run(const Options& options, size_t index, std::optional<Shape> declared,
                          int64_t least = 1) {
  if (index < options.inputs.size() && options.inputs[index].shape) {
    return *options.inputs[index].shape;
  }
  if (declared && !declared->empty() && declared->front() < 0) {
    declared->front() = least;
    guessed_shapes += guessed_shapes.empty() ? "" : ", ";
    guessed_shapes += "dimension 0 of input " + std::to_string(index) + " = " + std::to_string(least);
  }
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
