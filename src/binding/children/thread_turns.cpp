// Sets the scheduling policy of a process's threads.
#include "binding/children/thread_turns.hpp"

#include <sched.h>

#include "base/kernel_mask.hpp"

namespace berth {

void make_threads_take_turns(const std::vector<pid_t>& threads, const CpuSet& cpus) {
  const sched_param none{};
  for (const pid_t thread : threads) {
    if (sched_getscheduler(thread) == SCHED_OTHER && thread_affinity(thread) == cpus)
      sched_setscheduler(thread, SCHED_BATCH, &none);
  }
}

}  // namespace berth
