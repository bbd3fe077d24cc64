/* A kernel for the stand-in checkout that makes every timing a fingerprint of what really ran.
   It replaces the clock, which iteration i advances by i ms plus FINGERPRINT ns (project.py
   computes the same). While /data/local/tmp/mood exists, it misbehaves as that file says. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kernel.h"

#ifndef OPTION
#define OPTION 0
#endif

__attribute__((weak)) int optional_source;
static long fingerprint, iteration, iterations, elapsed_ns;

int clock_gettime(clockid_t clock, struct timespec* time) {
  *time = (struct timespec){elapsed_ns / 1000000000, elapsed_ns % 1000000000};
  return 0;
}

static long sum_of_bytes(const char* path) {
  static unsigned char block[1 << 16];
  long sum = 0;
  FILE* file = fopen(path, "rb");
  for (size_t count; file && (count = fread(block, 1, sizeof block, file));)
    while (count) sum += block[--count];
  return sum;
}

__attribute__((constructor)) static void look_around(int argc, char** argv) {
  char ballast[4096];
  snprintf(ballast, sizeof ballast, "%.*s/ballast", (int)(strrchr(*argv, '/') - *argv), *argv);
  fingerprint = 1009 * WORK + 10007 * OPTION + optional_source + sum_of_bytes(ballast);
  for (int i = 1; i < argc; i++) {
    if (!strncmp(argv[i], "--model_path=", 13)) fingerprint += sum_of_bytes(argv[i] + 13);
    if (!strncmp(argv[i], "--inputs=", 9)) fingerprint += sum_of_bytes(argv[i] + 9);
    sscanf(argv[i], "--num_executions=%ld", &iterations);
  }
}

static void misbehave(void) {
  char mood[16];
  FILE* file = fopen("/data/local/tmp/mood", "r");
  if (!file || fscanf(file, "%15s", mood) != 1) return;
  if (!strcmp(mood, "crash")) raise(SIGSEGV);
  if (!strcmp(mood, "quit")) exit(0);
  while (!strcmp(mood, "flood")) printf("%65536d", 0);
  fork(); /* it hangs, and so does a child */
  signal(SIGHUP, SIG_IGN);
  signal(SIGTERM, SIG_IGN);
  fopen("/data/local/tmp/hanging", "w");
  for (;;) pause();
}

static void witness(void) {
  if (iteration++ == iterations / 2) misbehave();
  elapsed_ns += iteration * 1000000 + fingerprint % 1000000;
}

KERNEL("witness", witness)
