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
  KernelMask<Cpu> mask(max_id + 1);
  if (sched_getaffinity(thread, mask.bytes(), reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    return std::nullopt;
  }
  return mask.ids();
}

}  // namespace berth
