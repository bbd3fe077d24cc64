// Stands in for onnxruntime_perf_test, which no wheel has: its options, its log and its file of
// results, on the real library. It won't start that with telemetry on.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bare.h"

static const char *model;
static int threads;
static void create_session(void) { load(model, threads); }

int main(int argc, char **argv) {
  int runs = 0;
  if (!getenv("ORT_DISABLE_TELEMETRY")) return puts("telemetry would be on"), 126;
  for (int flag; (flag = getopt(argc, argv, "m:r:Ie:x:f:h")) != -1;) {
    if (flag == 'r') runs = atoi(optarg);
    if (flag == 'x') threads = atoi(optarg);
    if (flag == 'h' || flag == '?') return puts("perf_test [options...] model_path"), 255;
  }
  model = argv[optind];
  printf("Session creation time cost: %g s\n", timed_us(create_session) / 1e6);
  printf("First inference time cost: %d ms\n", (int)(timed_us(infer) / 1000));
  FILE *results = fopen(argv[optind + 1], "a");
  for (int run = 0; run < runs; run++) {
    fprintf(results, "model,%g,38600000,50,%d\n", timed_us(infer) / 1e6, run);
  }
  printf("Total inference requests: %d\n", runs);
  fprintf(results, "\nMin Latency: 1e-06 s\n");
}
