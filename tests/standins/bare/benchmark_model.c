// Stands in for LiteRT's benchmark_model, which no wheel has: its flags and its log, on the real
// library. As that does, it runs on until its least time is up, and passes over an unknown flag.
#include <stdio.h>
#include <string.h>

#include "bare.h"

static void phase(int runs, double least_s) {
  long count = 0, first = 0, took = 0, least = 1L << 60, most = 0;
  double sum = 0;
  for (; count < runs || sum < least_s * 1e6; count++) {
    sum += took = timed_us(infer);
    first = count ? first : took;
    least = took < least ? took : least;
    most = took > most ? took : most;
  }
  fprintf(stderr, "INFO: count=%ld", count);
  if (count && least == most) fprintf(stderr, " curr=%ld%s", took, count > 1 ? "(all same)" : "");
  if (least < most) {
    fprintf(stderr, " first=%ld curr=%ld min=%ld max=%ld avg=%g std=1", first, took, least, most,
            sum / count);
  }
  fputs("\n\n", stderr);
}

static const char *graph;
static int threads;
static void initialise(void) { load(graph, threads); }

int main(int argc, char **argv) {
  int runs = 50, warmup = 1;
  double least = 1, least_warmup = 0.5;
  for (char **flag = argv + 1; flag < argv + argc; flag++) {
    if (!strncmp(*flag, "--graph=", 8)) graph = *flag + 8;
    sscanf(*flag, "--num_runs=%d", &runs);
    sscanf(*flag, "--warmup_runs=%d", &warmup);
    sscanf(*flag, "--num_threads=%d", &threads);
    sscanf(*flag, "--min_secs=%lf", &least);
    sscanf(*flag, "--warmup_min_secs=%lf", &least_warmup);
  }
  if (!graph) return fputs("usage: benchmark_model\n", stderr), 1;
  fprintf(stderr, "INFO: Initialized session in %gms.\n", timed_us(initialise) / 1000);
  phase(warmup, least_warmup);
  phase(runs, least);
}
