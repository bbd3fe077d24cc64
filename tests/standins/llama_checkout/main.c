#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (dlopen("libggml-cpu-any.so", RTLD_NOW)) return execv(REAL_TOOL, argv);
  fputs("no backends are loaded\n", stderr);
  return 1;
}
