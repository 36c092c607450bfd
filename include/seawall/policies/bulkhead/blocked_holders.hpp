// The holders of a bulkhead's permits that cannot leave, because a call nested in them is in its queue
// with no time limit. For one thread at a time.
#pragma once

#include <cstddef>
#include <vector>

namespace seawall::detail {

class blocked_holders {
 public:
  /// So many `add`s then throw nothing.
  void make_room(std::size_t more) { entries_.reserve(entries_.size() + more); }

  /// Once for each nested call.
  void add(const void* holder) {
    for (entry& known : entries_) {
      if (known.holder == holder) return static_cast<void>(++known.calls);
    }
    entries_.push_back({holder, 1});
  }

  void remove(const void* holder) noexcept {
    for (entry& known : entries_) {
      if (known.holder != holder || --known.calls != 0) continue;
      known = entries_.back();
      return entries_.pop_back();
    }
  }

  [[nodiscard]] int size() const noexcept { return static_cast<int>(entries_.size()); }

 private:
  struct entry {
    const void* holder;
    int calls;
  };

  std::vector<entry> entries_;
};

}  // namespace seawall::detail
