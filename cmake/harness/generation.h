// A language model's workload: each iteration takes a prompt, and then makes tokens one by one.
#pragma once

#include "harness.h"

namespace benchtasks {

// An adapter whose `run` is a whole generation by `model`, and whose sample is its mean decode
// step. Its first output is the tokens that it made. `options` outlives it.
std::unique_ptr<Adapter> generating(std::unique_ptr<Adapter> model, const Options& options);

}  // namespace benchtasks
