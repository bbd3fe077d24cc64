#include <stdio.h>

__attribute__((constructor)) static void announce(void) {
  fputs("The checkout's own kernels, edition 1\n", stderr);
}
