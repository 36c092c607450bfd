// Stands in for seawall/detail/atomic.hpp, so that each atomic step of the shipped code is the checker's.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "model/checker.hpp"

namespace seawall::detail {

inline constexpr model::order relaxed = model::order::relaxed;

inline unsigned thread_number() noexcept {
  return model::thread_index() + 1;
}

inline void renumber_thread() noexcept {}

template <class T>
class atomic {
  using order = model::order;
  using site = model::site;

 public:
  explicit atomic(T initial) : word_(encode(initial)) {}

  [[nodiscard]] T load(order how = order::seq_cst, site at = site::here()) const {
    return decode(word_.load(how, at));
  }

  void store(T value, order how = order::seq_cst, site at = site::here()) {
    word_.store(encode(value), how, at);
  }

  T exchange(T value, order how = order::seq_cst, site at = site::here()) {
    return decode(word_.modify(model::operation::exchange, encode(value), how, at));
  }

  T fetch_add(T value, order how = order::seq_cst, site at = site::here()) {
    return decode(word_.modify(model::operation::add, encode(value), how, at));
  }

  T fetch_sub(T value, order how = order::seq_cst, site at = site::here()) {
    return decode(word_.modify(model::operation::add, 0 - encode(value), how, at));
  }

  T fetch_or(T value, order how = order::seq_cst, site at = site::here()) {
    return decode(word_.modify(model::operation::bit_or, encode(value), how, at));
  }

  T fetch_and(T value, order how = order::seq_cst, site at = site::here()) {
    return decode(word_.modify(model::operation::bit_and, encode(value), how, at));
  }

  bool compare_exchange_weak(T& expected, T desired, order how = order::seq_cst, site at = site::here()) {
    return compare_exchange(true, expected, desired, how, at);
  }

  bool compare_exchange_strong(T& expected, T desired, order how = order::seq_cst, site at = site::here()) {
    return compare_exchange(false, expected, desired, how, at);
  }

 private:
  static std::uint64_t encode(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<std::uintptr_t>(value);
    } else {
      return static_cast<std::uint64_t>(value);
    }
  }

  static T decode(std::uint64_t bits) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(bits);  // NOLINT(performance-no-int-to-ptr): `encode` made it from one
    } else {
      return static_cast<T>(bits);
    }
  }

  bool compare_exchange(bool weak, T& expected, T desired, order how, site at) {
    std::uint64_t bits = encode(expected);
    const bool swapped = word_.compare_exchange(weak, bits, encode(desired), how, at);
    expected = decode(bits);
    return swapped;
  }

  model::word word_;
};

enum class setting_word : std::uint64_t;

/// Reading an option is a step only in the scenarios that change one. In the others it could not matter.
template <>
class atomic<setting_word> {
 public:
  explicit atomic(setting_word initial) : plain_(initial) {
    if (model::options_change()) word_.emplace(static_cast<std::uint64_t>(initial));
  }

  [[nodiscard]] setting_word load(model::site at = model::site::here()) const {
    return word_ ? setting_word{word_->load(model::order::seq_cst, at)} : plain_;
  }

  void store(setting_word value, model::site at = model::site::here()) {
    plain_ = value;
    if (word_) word_->store(static_cast<std::uint64_t>(value), model::order::seq_cst, at);
  }

 private:
  setting_word plain_;
  std::optional<model::word> word_;
};

}  // namespace seawall::detail
