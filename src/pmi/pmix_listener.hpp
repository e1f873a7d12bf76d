#pragma once

namespace berth {

/// Up to version 4, libpmix's listener thread wakes every 2 s to look at a flag, although a pipe
/// that it also waits on tells it the same. From this call on, it sleeps until there is something
/// to do. `function` is any of that library's.
void let_pmix_listener_sleep(const void* function);

}  // namespace berth
