#include "usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>

namespace benchtasks {
namespace {

// How long a thread has waited for a core, where the kernel keeps that figure.
std::optional<Clock::duration> waiting_of(int thread) {
  char text[96] = {};
  std::snprintf(text, sizeof text, "/proc/self/task/%d/schedstat", thread);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  text[std::max<ssize_t>(read(file, text, sizeof text - 1), 0)] = 0;
  close(file);
  long long waited = 0, slices = 0;
  if (std::sscanf(text, "%*s %lld %lld", &waited, &slices) != 2 || !slices) return std::nullopt;
  return std::chrono::nanoseconds(waited);
}

// Linux adds a running thread's time to the process's only at each tick, or when that thread's
// own clock is read. The clock's id is made as pthread_getcpuclockid makes it.
void update_cpu_time(int thread) {
  timespec unused;
  clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6), &unused);
}

sigset_t continuing() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCONT);
  return signals;
}

}  // namespace

Usage Usage::now() {
  std::optional<Clock::duration> waiting;
  if (DIR* threads = opendir("/proc/self/task")) {
    while (const dirent* entry = readdir(threads)) {
      const int thread = std::atoi(entry->d_name);
      if (!thread) continue;
      update_cpu_time(thread);
      if (const auto own = waiting_of(thread)) waiting = waiting.value_or(Clock::duration()) + *own;
    }
    closedir(threads);
  }
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  rusage counts{};
  getrusage(RUSAGE_SELF, &counts);
  return {std::chrono::seconds(cpu.tv_sec) + std::chrono::nanoseconds(cpu.tv_nsec), waiting,
          counts.ru_nivcsw};
}

Usage Usage::since(const Usage& earlier) const {
  Usage used{cpu - earlier.cpu, std::nullopt, preemptions - earlier.preemptions};
  // A thread that has ended takes its waiting with it.
  if (waiting && earlier.waiting) used.waiting = std::max(*waiting - *earlier.waiting, {});
  return used;
}

std::optional<int64_t> thread_count() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("Threads:", 0) == 0) return std::stoll(line.substr(8));
  }
  return std::nullopt;
}

// On Linux, ru_maxrss starts at the parent's peak; VmHWM starts afresh with each program.
std::optional<int64_t> peak_memory() {
#ifdef __APPLE__
  rusage usage;
  if (getrusage(RUSAGE_SELF, &usage) == 0) return usage.ru_maxrss;
#else
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("VmHWM:", 0) == 0) return std::stoll(line.substr(6)) * 1024;
  }
#endif
  return std::nullopt;
}

// A blocked SIGCONT still continues the process, and then stays pending as the evidence.
void watch_for_stops() {
  const sigset_t signals = continuing();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

bool was_stopped() {
  sigset_t pending;
  if (sigpending(&pending) != 0 || !sigismember(&pending, SIGCONT)) return false;
  const sigset_t signals = continuing();
  int taken;
  sigwait(&signals, &taken);
  return true;
}

}  // namespace benchtasks
