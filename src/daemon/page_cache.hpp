#pragma once

namespace berth {

/// Writes dirty pages out, and has the kernel drop its caches. On failure returns false with errno
/// set. It may take many seconds.
bool drop_page_cache();

/// Whether this process could.
bool may_drop_page_cache();

}  // namespace berth
