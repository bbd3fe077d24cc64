// The files that hold a model's outputs, for the host to check.
#pragma once

#include "harness.h"

namespace benchtasks {

// Write the last inference's outputs: output-N.bin, and their types and shapes in outputs.json.
void write_outputs(Adapter& adapter);

// Run each sample in the file `options.samples` once. Their outputs follow each other in
// samples.bin, and samples.json lists them. `sample` follows the one under way, from 1.
//
// The file's numbers are little-endian, of 64 bits: how many samples there are, and how many inputs
// each has; then for each input its rank, its dimensions and its size, followed by its bytes.
void run_samples(Options options, int64_t& sample);

}  // namespace benchtasks
