// Keeps a writer that has lost its lease, and does not know it yet, from undoing its successor's work. It
// needs only the standard library; `fence_table` does the same in a database.
//
//     seawall::fence guard;
//     const bool written = guard.write(request.token, [&] { settings = request.settings; });
//
// Copies share one fence. Thread-safe. It forgets its tokens when the process ends.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/check.hpp"

namespace seawall {

/// Any number that rises with each change of owner: a lease's token, a ZooKeeper zxid, an etcd revision.
struct fencing_token {
  /// Throws `std::invalid_argument` if it is negative: as an unsigned number, an issuer's -1 for "none" would
  /// shut out every real token for good.
  template <std::integral T>
  fencing_token(T number) : value(static_cast<std::uint64_t>(number)) {
    if constexpr (std::is_signed_v<T>) {
      if (number < 0) detail::bad_option("fence.token", std::to_string(number).c_str(), "0 or more");
    }
  }

  std::uint64_t value;
};

class fence {
 public:
  /// Runs `change` unless a higher token has been seen, and returns whether it did. Writes through one fence
  /// run one at a time, so keep them brief. `change` may use the fence. If it throws, the token has still
  /// been seen.
  template <std::invocable F>
  [[nodiscard]] bool write(fencing_token token, F&& change) const {
    if (token.value < highest()) return false;  // without waiting for a write in progress
    const std::lock_guard turn(state_->writing);
    if (token.value < highest()) return false;
    state_->highest.store(token.value);
    change();
    return true;
  }

  /// Zero before the first write.
  [[nodiscard]] std::uint64_t highest() const noexcept { return state_->highest.load(); }

 private:
  struct state {
    std::recursive_mutex writing;
    detail::atomic<std::uint64_t> highest{0};
  };

  std::shared_ptr<state> state_ = std::make_shared<state>();
};

}  // namespace seawall
