// Runs no model. It prints a fixed report in the words of the C++ benchmark_app.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  const char *count = "0";
  for (int i = 1; i < argc - 1; i++) {
    if (!strcmp(argv[i], "-niter")) count = argv[i + 1];
  }
  if (!dlopen("libopenvino_arm_cpu_plugin.so", RTLD_LAZY)) {
    puts("[ ERROR ] Device with \"CPU\" name is not registered in the OpenVINO Runtime");
    return 3;
  }
  printf("[ INFO ] Read model took 12.50 ms\n"
         "[ INFO ] Compile model took 30.25 ms\n"
         "[ INFO ]   INFERENCE_NUM_THREADS: 4\n"
         "[ INFO ]   INFERENCE_PRECISION_HINT: f16\n"
         "[ INFO ] First inference took 9.75 ms\n"
         "[ INFO ] Execution Devices: [ CPU ]\n"
         "[ INFO ] Count:               %s iterations\n"
         "[ INFO ] Latency:\n"
         "[ INFO ]    Median:           4.25 ms\n"
         "[ INFO ]    Average:          4.50 ms\n"
         "[ INFO ]    Min:              4.00 ms\n"
         "[ INFO ]    Max:              7.00 ms\n"
         "[ INFO ] Throughput:          220.00 FPS\n",
         count);
}
