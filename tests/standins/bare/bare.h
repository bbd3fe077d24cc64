// The least that runs a model with one float32 input, of ones, and one output. It shares no code
// with our adapters. Both exit on a failure. With 0 threads, the runtime chooses.
void load(const char *path, int threads);
void infer(void);

#include <time.h>

static inline double timed_us(void (*work)(void)) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  work();
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
}
