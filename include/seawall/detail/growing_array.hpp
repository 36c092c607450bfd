// An array that one thread may lengthen while others use it. Elements never move, and nothing is freed before
// the array is, so a reader needs no protection. Each step at least doubles it, which bounds their number.
#pragma once

#include <cstddef>

#include "seawall/detail/memory.hpp"
#include "seawall/detail/setting.hpp"

namespace seawall::detail {

template <class T>
class growing_array {
 public:
  explicit growing_array(std::size_t size) : first_size_(size), first_(size) {}
  growing_array(const growing_array&) = delete;
  growing_array& operator=(const growing_array&) = delete;
  ~growing_array() { delete rest_.get(); }

  T& operator[](std::size_t index) const noexcept {
    const growing_array* part = this;
    for (; index >= part->first_size_; part = part->rest_.get()) index -= part->first_size_;
    return part->first_[index];
  }

  [[nodiscard]] std::size_t size() const noexcept {
    std::size_t total = 0;
    for (const growing_array* part = this; part != nullptr; part = part->rest_.get())
      total += part->first_size_;
    return total;
  }

  void reserve(std::size_t wanted) {
    const std::size_t have = size();
    if (wanted <= have) return;
    growing_array* last = this;
    while (last->rest_.get() != nullptr) last = last->rest_.get();
    last->rest_.set(new growing_array(wanted > 2 * have ? wanted - have : have));
  }

 private:
  const std::size_t first_size_;
  const heap_array<T> first_;
  setting<growing_array*> rest_;
};

}  // namespace seawall::detail
