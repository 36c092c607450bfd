// Ownership that is cheap to compile. Each `make_shared<T>` or `unique_ptr<T>` instantiates dozens of
// functions in every file that includes it; these share one control block type, and keep copies out of line.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "seawall/detail/attributes.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

/// Shared ownership of an object of any type.
class shared_object {
 public:
  shared_object() = default;
  SEAWALL_NOINLINE shared_object(void* object, void (*destroy)(void*)) : pointer_(object, destroy) {}
  explicit shared_object(std::shared_ptr<void> pointer) noexcept : pointer_(std::move(pointer)) {}

  SEAWALL_NOINLINE shared_object(const shared_object&) noexcept = default;
  shared_object(shared_object&&) noexcept = default;
  SEAWALL_NOINLINE shared_object& operator=(const shared_object&) noexcept = default;
  SEAWALL_NOINLINE shared_object& operator=(shared_object&&) noexcept = default;
  SEAWALL_NOINLINE ~shared_object() = default;

  explicit operator bool() const noexcept { return get() != nullptr; }
  [[nodiscard]] void* get() const noexcept { return pointer_.get(); }

  [[nodiscard]] long owners() const noexcept { return pointer_.use_count(); }

  template <class T>
  [[nodiscard]] std::shared_ptr<T> as_shared_ptr() const noexcept {
    return {pointer_, static_cast<T*>(get())};
  }

 private:
  std::shared_ptr<void> pointer_;
};

template <class T>
struct shared : shared_object {
  using shared_object::shared_object;

  T& operator*() const noexcept { return *static_cast<T*>(get()); }
  T* operator->() const noexcept { return static_cast<T*>(get()); }
};

template <class T, class... Args>
SEAWALL_COLD shared<T> share(Args&&... args) {
  return {new T(std::forward<Args>(args)...), [](void* object) { delete static_cast<T*>(object); }};
}

template <class T, class... Args>
std::shared_ptr<T> share_as_ptr(Args&&... args) {
  return share<T>(std::forward<Args>(args)...).template as_shared_ptr<T>();
}

/// For a `unique_ptr` to an object of a C library.
template <auto Destroy>
struct c_deleter {
  void operator()(auto* object) const noexcept { Destroy(object); }
};

/// Value-initialized elements.
template <class T>
class heap_array : pinned {
 public:
  explicit heap_array(std::size_t size) : data_(size == 0 ? nullptr : new T[size]()) {}
  heap_array(const heap_array&) = delete;
  heap_array& operator=(const heap_array&) = delete;
  ~heap_array() { delete[] data_; }

  [[nodiscard]] T* data() const noexcept { return data_; }
  T& operator[](std::size_t index) const noexcept { return data_[index]; }

 private:
  T* data_;
};

}  // namespace seawall::detail
