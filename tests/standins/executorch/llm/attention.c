#include "kernels/kernel.h"
#include "third-party/ao/attention.h"

static void attend(void) {}

KERNEL(ATTENTION, attend)
