/* Takes executor_runner's flags and writes its log, around a loop that it really times.
   It runs no model: outputs and the ETDump are recorded ones, from recorded.h. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "operators.h"
#include "recorded.h"

const char* flag(int argc, char** argv, const char* name, const char* otherwise, const char* help);
void refuse_other_flags(int argc, char** argv);

static struct {
  const char* name;
  void (*run)(void);
} kernels[16];
static int kernel_count;
static double started;

void register_kernel(const char* name, void (*run)(void)) {
  kernels[kernel_count].name = name;
  kernels[kernel_count++].run = run;
}

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

#define LOG(level, format, ...)                                                           \
  if (LOGGING && POSIX_LOG)                                                               \
  fprintf(stderr, level " 00:00:%09.6f executorch:executor_runner.cpp:%d] " format "\n", \
          (now_ms() - started) / 1e3, __LINE__, ##__VA_ARGS__)

#define CHECK(condition, format, ...)                                                       \
  if (!(condition)) {                                                                       \
    LOG("F", "In function main(), assert failed (%s): " format, #condition, ##__VA_ARGS__); \
    abort();                                                                                \
  }

static void write_file(const char* path, const char* data, size_t size) {
  FILE* file = fopen(path, "wb");
  CHECK(file, "Failed to open output file: %s", path);
  fwrite(data, 1, size, file);
  fclose(file);
}

int main(int argc, char** argv) {
  started = now_ms();
  const char* path = flag(argc, argv, "model_path", "model.pte", "");
  const char* data = flag(argc, argv, "data_path", "", "");
  const char* method = flag(argc, argv, "method_name", "forward", "Name of the method to run.");
  const char* output = flag(argc, argv, "output_file", "", "");
  char* inputs = strdup(flag(argc, argv, "inputs", "", ""));
  unsigned executions =
      atoi(flag(argc, argv, "num_executions", "1", "Number of times to run the model."));
  int threads = atoi(flag(argc, argv, "cpu_threads", "-1", ""));
  flag(argc, argv, "print_output", "summary", "");
#if TRACER
  const char* etdump =
      flag(argc, argv, "etdump_path", "model.etdump", "Write ETDump data to this path.");
#endif
  refuse_other_flags(argc, argv);

  LOG("I", "Resetting threadpool with num threads = %d", threads < 0 ? 0 : threads);
  for (char* input = strtok(inputs, ","); input; input = strtok(NULL, ","))
    CHECK(fopen(input, "rb"), "Could not load inputs: 0x22");
  CHECK(!*data || fopen(data, "rb"), "FileDataLoader::from() failed for PTD file: 0x22");

  static char model[1 << 20];
  double before = now_ms();
  FILE* file = fopen(path, "rb");
  CHECK(file, "FileDataLoader::from() failed: 0x22");
  size_t size = fread(model, 1, sizeof model, file);
  if (size < 8 || memcmp(model + 4, "ET12", 4)) {
    LOG("E", "Failed to parse model file %s", path);
    return 1;
  }
  LOG("I", "Model file %s is loaded.", path);
  LOG("I", "Using method %s", method);
  const char* absent[] = {XNNPACK ? NULL : "XnnpackBackend", VULKAN ? NULL : "VulkanBackend"};
  for (int i = 0; i < 2; i++) {
    if (absent[i] && memmem(model, size, absent[i], strlen(absent[i]))) {
      LOG("E", "Backend %s is not registered.", absent[i]);
      CHECK(0, "Loading of method %s failed with status 0x20", method);
    }
  }
  LOG("I", "Operators: %s.", OPERATORS);
  for (int k = 0; k < kernel_count; k++) LOG("I", "Kernel %s is registered.", kernels[k].name);
  LOG("I", "Model loaded in %f ms.", now_ms() - before);

  double total = 0;
  for (unsigned i = 1; i <= executions; i++) {
    before = now_ms();
    for (int k = 0; k < kernel_count; k++) kernels[k].run();
    double elapsed = now_ms() - before;
    total += elapsed;
    LOG("I", "Iteration %u of %u: %f ms", i, executions, elapsed);
  }
  LOG("I", "Model executed successfully %u time(s) in %f ms.", executions, total);
  LOG("I", "1 outputs: ");

  for (const struct output* known = OUTPUTS; *output && known->method; known++) {
    if (known->model_size == size && !strcmp(known->method, method)) {
      char name[4096];
      snprintf(name, sizeof name, "%s-0.bin", output);
      LOG("I", "Writing output to file: %s", name);
      write_file(name, known->data, known->size);
      break;
    }
  }
#if TRACER
  write_file(etdump, ETDUMP, sizeof ETDUMP - 1);
  LOG("I", "ETDump written to file '%s'.", etdump);
#endif
  return 0;
}
