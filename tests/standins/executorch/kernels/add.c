#include "kernel.h"

static void add(void) {
  volatile float sum = 0;
  for (int i = 0; i < WORK; i++) sum += 1;
}

KERNEL("add", add)
