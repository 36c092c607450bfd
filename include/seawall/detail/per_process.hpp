// An object that has threads, made when a process first needs it. A forked child has a copy of its parent's,
// without the threads and perhaps with a mutex locked, so it leaves that untouched and makes another.
// Thread-safe, and has no lock of its own.
#pragma once

#include <cstdint>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/platform.hpp"

namespace seawall::detail {

/// Its destructor does nothing, so a static one lasts through exit.
template <class T>
class per_process {
 public:
  /// Null if this process has made none.
  [[nodiscard]] T* find() const noexcept {
    stamped* const seen = current_.load();
    return is_ours(seen) ? &seen->value : nullptr;
  }

  /// Threads that race here may each make one. All but one are destroyed at once.
  template <class... Args>
  T& get(const Args&... args) {
    stamped* const seen = current_.load();
    return is_ours(seen) ? seen->value : replace(seen, args...);
  }

  /// When no other thread uses it.
  void destroy() noexcept {
    if (find() != nullptr) delete current_.exchange(nullptr);
  }

 private:
  struct stamped {
    std::uint64_t process;
    T value;
  };

  static bool is_ours(const stamped* seen) noexcept {
    return seen != nullptr && seen->process == process_id();
  }

  template <class... Args>
  SEAWALL_COLD T& replace(stamped* seen, const Args&... args) {
    auto* const made = new stamped{process_id(), T(args...)};
    if (current_.compare_exchange_strong(seen, made)) return made->value;
    delete made;
    return seen->value;
  }

  atomic<stamped*> current_{nullptr};
};

}  // namespace seawall::detail
