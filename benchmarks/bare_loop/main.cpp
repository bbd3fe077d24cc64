// bare_loop MODEL WARMUP ITERATIONS: the median milliseconds of a model with one float input.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

using namespace executorch::extension;
using Clock = std::chrono::steady_clock;

int main(int, char** argv) {
  Module module(argv[1]);
  auto sizes = module.method_meta("forward")->input_tensor_meta(0)->sizes();
  auto input = ones({sizes.begin(), sizes.end()});
  std::vector<double> samples;
  for (int i = -std::atoi(argv[2]); i < std::atoi(argv[3]); i++) {
    auto start = Clock::now();
    if (!module.forward(input).ok()) return 1;
    std::chrono::duration<double, std::milli> took = Clock::now() - start;
    if (i >= 0) samples.push_back(took.count());
  }
  std::sort(samples.begin(), samples.end());
  std::printf("%f\n", samples[samples.size() / 2]);
}
