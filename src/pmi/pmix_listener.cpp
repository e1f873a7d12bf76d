#include "pmi/pmix_listener.hpp"

#include <dlfcn.h>
#include <sys/select.h>

#include <atomic>

namespace berth {
namespace {

std::atomic<const void*> libpmix_base{nullptr};

const void* base_of_library_with(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

bool is_in_libpmix(const void* address) {
  const void* base = libpmix_base;
  return base != nullptr && base_of_library_with(address) == base;
}

}  // namespace

void let_pmix_listener_sleep(const void* function) {
  libpmix_base = base_of_library_with(function);
}

}  // namespace berth

// The library has no setting for it, so the program's own select stands before libc's. It changes
// nothing but that one call.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) int select(int count, fd_set* read, fd_set* write,
                                                             fd_set* except, timeval* timeout) {
  static const auto real = reinterpret_cast<decltype(&select)>(dlsym(RTLD_NEXT, "select"));
  const bool listens = read != nullptr && write == nullptr && except == nullptr &&
                       timeout != nullptr && timeout->tv_sec == 2 && timeout->tv_usec == 0 &&
                       berth::is_in_libpmix(__builtin_return_address(0));
  return real(count, read, write, except, listens ? nullptr : timeout);
}
