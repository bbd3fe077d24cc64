#include <stdio.h>
#include <stdlib.h>

#include "bare.h"

#define MUST(function, ...) { int function(); if (function(__VA_ARGS__)) exit(1); }

static void *compiled, *input, *output;
static const size_t first = 0, one = 1;

static void keep(void *toml) { (void)toml; }

void load(const char *path, int threads) {
  static char toml[40];
  void *env, *model, *options, *opaque, *signature, *tensor, *needs;
  int type[18];
  size_t size;
  float *values;
  MUST(LiteRtCreateEnvironment, 0, NULL, &env);
  MUST(LiteRtCreateModelFromFile, env, path, &model);
  MUST(LiteRtCreateOptions, &options);
  MUST(LiteRtSetOptionsHardwareAccelerators, options, 1);
  snprintf(toml, sizeof toml, "num_threads = %d", threads ? threads : 1);
  MUST(LiteRtCreateOpaqueOptions, "cpu_options", toml, keep, &opaque);
  MUST(LiteRtAddOpaqueOptions, options, opaque);
  MUST(LiteRtCreateCompiledModel, env, model, options, &compiled);
  MUST(LiteRtGetModelSignature, model, first, &signature);

  MUST(LiteRtGetSignatureInputTensorByIndex, signature, first, &tensor);
  MUST(LiteRtGetRankedTensorType, tensor, type);
  MUST(LiteRtGetCompiledModelInputBufferRequirements, compiled, first, first, &needs);
  MUST(LiteRtCreateManagedTensorBufferFromRequirements, env, type, needs, &input);
  MUST(LiteRtGetTensorBufferPackedSize, input, &size);
  MUST(LiteRtLockTensorBuffer, input, &values, 1);
  for (size_t i = 0; i < size / sizeof *values; i++) values[i] = 1;
  MUST(LiteRtUnlockTensorBuffer, input);

  MUST(LiteRtGetSignatureOutputTensorByIndex, signature, first, &tensor);
  MUST(LiteRtGetRankedTensorType, tensor, type);
  MUST(LiteRtGetCompiledModelOutputBufferRequirements, compiled, first, first, &needs);
  MUST(LiteRtCreateManagedTensorBufferFromRequirements, env, type, needs, &output);
}

void infer(void) { MUST(LiteRtRunCompiledModel, compiled, first, one, &input, one, &output); }
