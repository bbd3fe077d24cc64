// Stands in for ONE's onert_run, which no wheel has: its options and its log, on the real library.
// Only for float32 tensors.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct info { int dtype, rank, dims[6]; };
int nnfw_create_session(void **), nnfw_close_session(void *), nnfw_prepare(void *), nnfw_run(void *);
int nnfw_load_model_from_file(void *, const char *);
int nnfw_input_size(void *, uint32_t *), nnfw_output_size(void *, uint32_t *);
int nnfw_input_tensorinfo(void *, uint32_t, struct info *);
int nnfw_output_tensorinfo(void *, uint32_t, struct info *);
int nnfw_set_input(void *, uint32_t, int, const void *, size_t);
int nnfw_set_output(void *, uint32_t, int, void *, size_t);

static void *session;

static double ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double timed(double start, int status) {
  if (status) exit(255);
  return ms() - start;
}

static size_t size(int (*describe)(void *, uint32_t, struct info *), uint32_t index) {
  struct info info;
  size_t bytes = 4;
  describe(session, index, &info);
  for (int d = 0; d < info.rank; d++) bytes *= info.dims[d];
  return bytes;
}

static FILE *numbered(const char *prefix, int index, const char *mode) {
  char name[4096];
  snprintf(name, sizeof name, "%s.%d", prefix, index);
  return fopen(name, mode);
}

static void run(const char *phase, int count) {
  for (int i = 1; i <= count; i++) {
    double start = ms();
    printf("... %s %d takes %g ms\n", phase, i, timed(start, nnfw_run(session)));
  }
}

int main(int argc, char **argv) {
  int warmup = 0, runs = 1;
  const char *load = NULL, *dump = NULL, *path = argv[argc - 1];
  if (!strcmp(path, "--version")) return puts("onert_run (nnfw runtime: v1.30.0)") < 0;
  for (int i = 1; i < argc - 1; i += 2) {
    if (!strcmp(argv[i], "-w")) warmup = atoi(argv[i + 1]);
    else if (!strcmp(argv[i], "-r")) runs = atoi(argv[i + 1]);
    else if (!strcmp(argv[i], "--load:raw")) load = argv[i + 1];
    else if (!strcmp(argv[i], "--dump:raw")) dump = argv[i + 1];
    else if (strcmp(argv[i], "-v")) return fprintf(stderr, "Invalid argument %s\n", argv[i]), 255;
  }
  nnfw_create_session(&session);
  double start = ms(), loading = timed(start, nnfw_load_model_from_file(session, path));
  start = ms();
  double preparing = timed(start, nnfw_prepare(session));

  uint32_t inputs, outputs;
  void *results[16];
  nnfw_input_size(session, &inputs);
  nnfw_output_size(session, &outputs);
  for (uint32_t i = 0; i < inputs; i++) {
    size_t bytes = size(nnfw_input_tensorinfo, i);
    void *values = calloc(1, bytes);
    if (load && fread(values, 1, bytes, numbered(load, i, "rb")) != bytes) return 255;
    nnfw_set_input(session, i, 0, values, bytes);
  }
  for (uint32_t i = 0; i < outputs; i++) {
    size_t bytes = size(nnfw_output_tensorinfo, i);
    nnfw_set_output(session, i, 0, results[i] = malloc(bytes), bytes);
  }
  run("warmup", warmup);
  run("run", runs);
  for (uint32_t i = 0; dump && i < outputs; i++) {
    fwrite(results[i], 1, size(nnfw_output_tensorinfo, i), numbered(dump, i, "wb"));
  }
  nnfw_close_session(session);
  printf("MODEL_LOAD   takes %.3f ms\nPREPARE      takes %.3f ms\n", loading, preparing);
}
