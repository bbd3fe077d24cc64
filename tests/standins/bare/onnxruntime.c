#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "bare.h"

typedef void *(*Function)();
const Function *OrtGetApiBase(void);

// A call by its slot in the API's table. Slot 2 gives a failure's message.
#define MUST(slot, ...) { void *status = api[slot](__VA_ARGS__); if (status) fail(status); }

static const Function *api;
static void *session, *input;
static char *input_name, *output_name;
static const size_t first = 0, one = 1;

static void fail(void *status) {
  fprintf(stderr, "%s\n", (char *)api[2](status));
  exit(1);
}

void load(const char *path, int threads) {
  void *env, *options, *allocator, *type, *info;
  int64_t shape[8];
  size_t rank, count;
  float *values;
  api = OrtGetApiBase()[0](13);
  MUST(3, 2, "bare", &env);
  MUST(10, &options);
  MUST(24, options, threads);
  MUST(7, env, path, options, &session);
  MUST(78, &allocator);
  MUST(36, session, first, allocator, &input_name);
  MUST(37, session, first, allocator, &output_name);
  MUST(33, session, first, &type);
  MUST(55, type, &info);
  MUST(61, info, &rank);
  MUST(62, info, shape, rank);
  MUST(64, info, &count);
  MUST(48, allocator, shape, rank, 1, &input);
  MUST(51, input, &values);
  for (size_t i = 0; i < count; i++) values[i] = 1;
}

void infer(void) {
  void *output = NULL;
  MUST(9, session, NULL, &input_name, &input, one, &output_name, one, &output);
  api[96](output);
}
