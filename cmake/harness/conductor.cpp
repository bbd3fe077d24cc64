#include "conductor.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>

#include "records.h"
#include "usage.h"

namespace benchtasks {
namespace {

#ifdef __APPLE__
constexpr char kLibraryPath[] = "DYLD_LIBRARY_PATH";
#else
constexpr char kLibraryPath[] = "LD_LIBRARY_PATH";
#endif

struct Member {
  int64_t index = 0;
  std::vector<char*> argv, env;
  std::string libraries;
  std::vector<int64_t> cpus;  // those asked for; once it has started, those it got
  pid_t pid = 0;
  std::optional<int64_t> status;  // as a shell gives it
};

Failure cannot(const std::string& what) {
  return Failure("launch-failed", "can't " + what + ": " + std::strerror(errno));
}

std::vector<Member> parse_members(int argc, char** argv) {
  std::vector<Member> members;
  for (int i = 3; i + 1 < argc; i += 2) {
    const std::string name = argv[i];
    char* value = argv[i + 1];
    if (name == "--member") {
      members.emplace_back();
      members.back().index = members.size() - 1;
    }
    if (members.empty()) throw Failure("runner-usage", "--member must come first");
    if (name == "--member" || name == "--arg") {
      members.back().argv.push_back(value);
    } else if (name == "--env") {
      members.back().env.push_back(value);
    } else if (name == "--cpu") {
      members.back().cpus.push_back(std::atoi(value));
    } else if (name == "--libraries") {
      members.back().libraries = value;
    } else {
      throw Failure("runner-usage", "can't use " + name);
    }
  }
  if (members.empty()) throw Failure("runner-usage", "nothing to conduct");
  return members;
}

#ifdef __linux__
// The cores that a process's main thread may run on. 0 is this process.
std::vector<int64_t> cpus_of(pid_t pid) {
  cpu_set_t mask;
  std::vector<int64_t> cpus;
  if (sched_getaffinity(pid, sizeof mask, &mask) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

bool pin(pid_t pid, const std::vector<int64_t>& cpus) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int64_t cpu : cpus) CPU_SET(cpu, &mask);
  return sched_setaffinity(pid, sizeof mask, &mask) == 0;
}

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }
#else
std::vector<int64_t> cpus_of(pid_t) { return {}; }
bool pin(pid_t, const std::vector<int64_t>&) { return false; }
void die_with_parent() {}  // the lease kills the process group
#endif

// The core that a process's main thread ran on last, or -1.
int64_t last_cpu(pid_t pid) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), stat);
  size_t at = stat.rfind(')');  // the end of the second field; this is the 39th
  for (int field = 2; field < 39 && at != std::string::npos; ++field) at = stat.find(' ', at + 1);
  return at == std::string::npos ? -1 : std::atoi(&stat[at]);
}

// The loader's path as the device has it. We are the first member's program, with its libraries.
std::string library_path_without(const std::string& ours) {
  const char* whole = std::getenv(kLibraryPath);
  std::string path = whole ? whole : "";
  return ours.empty() ? path : path.erase(0, ours.size() + 1);
}

void start(Member& member, const std::string& library_path) {
  const std::vector<int64_t> ours = cpus_of(0);
  const bool pinned = !member.cpus.empty();
  if (pinned && !pin(0, member.cpus)) throw cannot("set its cores");
  member.cpus = cpus_of(0);
  const pid_t parent = getpid();
  if ((member.pid = fork()) == 0) {
    die_with_parent();
    if (getppid() != parent) _exit(1);
    dup2(STDOUT_FILENO, STDERR_FILENO);  // one stream keeps its lines in order with our records
    const char* between = member.libraries.empty() || library_path.empty() ? "" : ":";
    setenv(kLibraryPath, (member.libraries + between + library_path).c_str(), 1);
    for (char* assignment : member.env) putenv(assignment);
    member.argv.push_back(nullptr);
    execv(member.argv[0], member.argv.data());
    std::perror(member.argv[0]);
    _exit(126);
  }
  if (member.pid < 0) throw cannot("start another process");
  if (pinned) pin(0, ours);
}

// Continue a member on the core that the last one left, if it may run there. Cores differ from
// moment to moment, and each process would keep to its own. The scheduler stays free to move it.
void resume(const Member& member, int64_t cpu) {
  const std::vector<int64_t> allowed = cpus_of(member.pid);
  const bool moves = allowed.size() > 1 && std::count(allowed.begin(), allowed.end(), cpu);
  if (moves) pin(member.pid, {cpu});
  kill(member.pid, SIGCONT);
  if (moves) pin(member.pid, allowed);
}

void await_stop_or_end(Member& member) {
  int status;
  while (waitpid(member.pid, &status, WUNTRACED) < 0) {
    if (errno != EINTR) throw cannot("wait for it");
  }
  if (WIFEXITED(status)) member.status = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) member.status = 128 + WTERMSIG(status);
}

void report(const Member& member) {
  emit("member", "\"index\":" + json(member.index) + ",\"status\":" + json(member.status) +
                     ",\"cpus\":" + json(member.cpus.data(), member.cpus.size()));
}

void take_turns(std::vector<Member>& members, unsigned seed) {
  const std::string library_path = library_path_without(members[0].libraries);
  std::vector<Member*> running;
  for (Member& member : members) {
    start(member, library_path);
    await_stop_or_end(member);
    report(member);
    if (member.status) return;
    running.push_back(&member);
  }
  std::mt19937 random(seed);
  int64_t cpu = last_cpu(members.back().pid);
  while (!running.empty()) {
    std::shuffle(running.begin(), running.end(), random);
    for (Member* member : running) {
      resume(*member, cpu);
      await_stop_or_end(*member);
      cpu = last_cpu(member->pid);
      if (member->status) report(*member);
      if (member->status.value_or(0) != 0) return;
    }
    const auto has_ended = [](const Member* member) { return member->status.has_value(); };
    running.erase(std::remove_if(running.begin(), running.end(), has_ended), running.end());
  }
}

// Kills the members that are left, however the conducting ends.
struct Ensemble {
  std::vector<Member> members;

  ~Ensemble() {
    for (const Member& member : members) {
      if (member.pid <= 0 || member.status) continue;
      kill(member.pid, SIGKILL);
      waitpid(member.pid, nullptr, 0);
    }
  }
};

}  // namespace

void conduct(int argc, char** argv) {
  Ensemble ensemble{parse_members(argc, argv)};
  take_turns(ensemble.members, std::strtoul(argv[2], nullptr, 10));
}

void await_turn() {
  std::fflush(nullptr);
  raise(SIGSTOP);
  was_stopped();  // this stop was our own
}

}  // namespace benchtasks
