#pragma once

#include <sched.h>

#include <climits>
#include <optional>
#include <vector>

#include "base/id_set.hpp"

namespace berth {

/// A set of ids as the array of bits that system calls take.
template <typename Id>
class KernelMask {
 public:
  /// Room for `bits` ids, with those of `ids` that fit set.
  explicit KernelMask(std::size_t bits, const IdSet<Id>& ids = {}) : words_(bits / word_bits) {
    for (const Id id : ids) {
      const auto bit = static_cast<std::size_t>(id);
      if (bit < bits) words_[bit / word_bits] |= 1UL << (bit % word_bits);
    }
  }

  [[nodiscard]] unsigned long* data() { return words_.data(); }
  [[nodiscard]] std::size_t bytes() const { return words_.size() * sizeof(unsigned long); }
  [[nodiscard]] IdSet<Id> ids() const {
    IdSet<Id> set;
    for (std::size_t word = 0; word < words_.size(); ++word) {
      for (std::size_t bit = 0; bit < word_bits && words_[word] >> bit != 0; ++bit) {
        if ((words_[word] >> bit & 1) != 0) set.insert(static_cast<Id>(word * word_bits + bit));
      }
    }
    return set;
  }

 private:
  static constexpr std::size_t word_bits = sizeof(unsigned long) * CHAR_BIT;

  std::vector<unsigned long> words_;
};

/// The CPUs on which a thread may run; 0 is the caller. Nothing if the thread is gone.
inline std::optional<CpuSet> thread_affinity(pid_t thread) {
  // The kernel refuses a mask that is too short for the machine.
  for (const std::size_t bits : {std::size_t{CPU_SETSIZE}, std::size_t{max_id + 1}}) {
    KernelMask<Cpu> mask(bits);
    if (sched_getaffinity(thread, mask.bytes(), reinterpret_cast<cpu_set_t*>(mask.data())) == 0) {
      return mask.ids();
    }
  }
  return std::nullopt;
}

/// On failure returns false with errno set. The kernel may grant fewer CPUs, and still succeed.
inline bool set_thread_affinity(pid_t thread, const CpuSet& cpus) {
  KernelMask<Cpu> mask(cpus.empty() || cpus.back() < Cpu{CPU_SETSIZE} ? CPU_SETSIZE : max_id + 1,
                       cpus);
  return sched_setaffinity(thread, mask.bytes(), reinterpret_cast<cpu_set_t*>(mask.data())) == 0;
}

}  // namespace berth
