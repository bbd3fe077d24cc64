// loop MODEL WARMUP ITERATIONS THREADS: the median milliseconds, on a runtime of tests/standins/bare.
#include <stdio.h>
#include <stdlib.h>

#include "bare.h"

static int ascending(const void *a, const void *b) { return *(double *)a < *(double *)b ? -1 : 1; }

int main(int argc, char **argv) {
  if (argc != 5) return 1;
  const int count = atoi(argv[3]);
  double *samples = calloc(count, sizeof *samples);
  load(argv[1], atoi(argv[4]));
  for (int i = 0; i < atoi(argv[2]); i++) infer();
  for (int i = 0; i < count; i++) samples[i] = timed_us(infer);
  qsort(samples, count, sizeof *samples, ascending);
  printf("%f\n", samples[count / 2] / 1000);
}
