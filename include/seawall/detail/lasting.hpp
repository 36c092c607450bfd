// A static that is never destroyed, so that the destructors of other statics may use it.
#pragma once

#include <new>
#include <utility>

namespace seawall::detail {

template <class T>
class lasting {
 public:
  template <class... Args>
  explicit lasting(Args&&... args) : value_(::new(room_) T(std::forward<Args>(args)...)) {}

  lasting(const lasting&) = delete;
  lasting& operator=(const lasting&) = delete;
  ~lasting() = default;

  T& operator*() const noexcept { return *value_; }
  T* operator->() const noexcept { return value_; }

 private:
  alignas(T) unsigned char room_[sizeof(T)];
  T* value_;
};

}  // namespace seawall::detail
