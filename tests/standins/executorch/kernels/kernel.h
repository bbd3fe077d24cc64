#define WORK 100000

/* Each file in this folder adds itself to the runner, as ExecuTorch's kernels do. */
void register_kernel(const char* name, void (*run)(void));
#define KERNEL(name, run) \
  __attribute__((constructor)) static void add_to_runner(void) { register_kernel(name, run); }
