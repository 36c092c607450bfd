// A breaker's `on_transition`, which can be replaced while transitions are being reported. Reporting takes no
// lock. A holder is reused once nobody is in it, so there are at most two more than threads that report at
// once.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "seawall/core/event.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/setting.hpp"

namespace seawall::detail {

class swappable_listener : pinned {
 public:
  using listener = shared_function<void(circuit_transition)>;

  /// Users' code, to be destroyed under no lock.
  using discarded = std::array<listener, 4>;

  struct holder {
    atomic<int> readers{0};
    listener function;
    holder* older = nullptr;
  };

  ~swappable_listener() {
    while (newest_ != nullptr) delete std::exchange(newest_, newest_->older);
  }

  void tell(circuit_transition change) const {
    for (holder* in_force = current_.get(); in_force != nullptr; in_force = current_.get()) {
      // Counted first and checked after, so a writer sees the count, or this sees the writer's change.
      in_force->readers.fetch_add(1);
      const bool still = current_.get() == in_force;
      if (still) ignoring_exceptions([&] { in_force->function(change); });
      in_force->readers.fetch_sub(1);
      if (still) return;
    }
  }

  // These two are for one thread at a time.

  /// Finds room for `next`, and changes nothing else.
  [[nodiscard]] holder* room_for(const listener& next) {
    if (!next) return nullptr;
    for (holder* spare = newest_; spare != nullptr; spare = spare->older) {
      if (spare != current_.get() && spare->readers.load() == 0) return spare;
    }
    auto* const added = new holder;
    added->older = std::exchange(newest_, added);
    return added;
  }

  /// A listener that is running is kept until a later change.
  [[nodiscard]] discarded replace(holder* room, const listener& next) noexcept {
    discarded old;
    std::size_t count = 0;
    if (room != nullptr) old[count++] = std::exchange(room->function, next);
    current_.set(room);
    for (holder* other = newest_; other != nullptr && count != old.size(); other = other->older) {
      if (other != room && other->readers.load() == 0 && other->function)
        old[count++] = std::exchange(other->function, {});
    }
    return old;
  }

 private:
  setting<holder*> current_;
  holder* newest_ = nullptr;
};

}  // namespace seawall::detail
