#include "stacks/permission.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

#ifdef __x86_64__

/// A rank's own choice, such as Open MPI's for copying between ranks, must not be replaced.
bool children_can_read(pid_t pid) {
  const std::string path = fmt::format("/proc/{}/mem", pid);
  const pid_t child = fork();
  if (child == 0) _exit(open(path.c_str(), O_RDONLY) >= 0 ? 0 : 1);
  int status = 0;
  return child < 0 || waitpid(child, &status, 0) != child || status == 0;
}

/// The address of a syscall instruction in the process's vDSO; 0 if there is none.
std::uint64_t find_syscall_instruction(pid_t pid) {
  const std::string maps = try_read(fmt::format("/proc/{}/maps", pid)).value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    if (!line.ends_with("[vdso]")) continue;
    const std::int64_t start = parse_integer(cut(line, '-').first, 16).value_or(0);
    const Fd memory(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
    std::string code(8192, '\0');
    if (pread(memory.get(), code.data(), code.size(), start) <= 0) return 0;
    const std::size_t at = code.find("\x0f\x05");
    return at == std::string::npos ? 0 : static_cast<std::uint64_t>(start) + at;
  }
  return 0;
}

/// Why a traced thread has stopped; 0 if it has not by `deadline`, or is gone. It reaps nothing.
int next_stop(pid_t thread, Instant deadline) {
  for (; Clock::now() < deadline; std::this_thread::sleep_for(std::chrono::microseconds(50))) {
    siginfo_t info{};
    if (waitid(P_PID, static_cast<id_t>(thread), &info, WSTOPPED | WNOHANG | __WALL) != 0) return 0;
    if (info.si_pid != 0) return info.si_status;
  }
  return 0;
}

void call_prctl_in(pid_t thread, std::uint64_t instruction) {
  constexpr int interrupted = SIGTRAP | PTRACE_EVENT_STOP << 8;
  constexpr int at_syscall = SIGTRAP | 0x80;
  if (ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) != 0) return;
  ptrace(PTRACE_INTERRUPT, thread, 0, 0);
  const int first = next_stop(thread, after(0.5));
  user_regs_struct saved{};
  std::uint64_t mask = 0;
  if (first != interrupted || ptrace(PTRACE_GETREGS, thread, 0, &saved) != 0 ||
      ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) != 0) {
    ptrace(PTRACE_DETACH, thread, 0,
           first < NSIG ? first : 0);  // A signal is the thread's to have.
    return;
  }
  const std::uint64_t all = ~std::uint64_t{0};
  user_regs_struct call = saved;
  call.rip = instruction;
  call.orig_rax = all;  // It is in no call that could be restarted.
  call.rax = SYS_prctl;
  call.rdi = PR_SET_PTRACER;
  call.rsi = static_cast<std::uint64_t>(getpid());
  ptrace(PTRACE_SETSIGMASK, thread, sizeof all, &all);
  ptrace(PTRACE_SETREGS, thread, 0, &call);
  // From here on it is waited for however long it takes, since it must get its registers back.
  int stop = 0;
  for (int stops = 0; stops < 2; ++stops) {
    ptrace(PTRACE_SYSCALL, thread, 0, 0);
    if ((stop = next_stop(thread, never)) != at_syscall) break;
  }
  if (stop == at_syscall) {
    // Only from a stop like the first does the kernel restart the call that the thread was in.
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    ptrace(PTRACE_CONT, thread, 0, 0);
    stop = next_stop(thread, never);
  }
  ptrace(PTRACE_SETREGS, thread, 0, &saved);
  ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask);
  ptrace(PTRACE_DETACH, thread, 0, stop < NSIG ? stop : 0);
}

void name_this_process_in(const Process& process) {
  if (children_can_read(process.pid)) return;
  const std::uint64_t instruction = find_syscall_instruction(process.pid);
  if (instruction == 0) return;
  // One that sleeps loses no time, and is in no sequence that must not be interrupted.
  const std::vector<pid_t> threads = threads_of(process.pid);
  const auto asleep = std::ranges::find_if(
      threads, [](pid_t id) { return read_process(id).value_or(Process()).state == 'S'; });
  // A thread of its own, since one that could not be stopped is let go only when its tracer ends.
  std::thread(call_prctl_in, asleep != threads.end() ? *asleep : process.pid, instruction).join();
}

#else

void name_this_process_in(const Process& /*process*/) {}

#endif

}  // namespace

void allow_tracing_by(pid_t agent) { prctl(PR_SET_PTRACER, agent, 0, 0, 0); }

void obtain_tracing(const Process& descendant) {
  if (read_value("/proc/sys/kernel/yama/ptrace_scope") == "1" && !descendant.stopped() &&
      descendant.state != 'D')
    name_this_process_in(descendant);
}

}  // namespace berth
