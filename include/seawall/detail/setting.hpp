// Options that can change while calls read them. Reading takes no lock, and never waits for a writer.
// Writers take turns, under a lock of the policy's.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

/// A type of its own, so that a model checker can pass over the reads of an option that nobody changes.
enum class setting_word : std::uint64_t;

/// One option: an integer, a pointer, or any other value of 8 bytes. Two of them may be seen one old, one
/// new.
template <class T>
class setting {
 public:
  setting() noexcept : word_(setting_word{}) {}
  explicit setting(T initial) noexcept : word_(encode(initial)) {}

  [[nodiscard]] SEAWALL_INLINE T get() const noexcept {
    const setting_word word = word_.load();
    if constexpr (std::is_same_v<T, bool>) {
      return word != setting_word{};
    } else if constexpr (is_whole) {
      return static_cast<T>(word);
    } else if constexpr (std::is_pointer_v<T>) {
      return std::bit_cast<T>(static_cast<std::uintptr_t>(word));
    } else {
      return std::bit_cast<T>(word);
    }
  }

  void set(T value) noexcept { word_.store(encode(value)); }

 private:
  static constexpr bool is_whole = std::is_integral_v<T> || std::is_enum_v<T>;

  static setting_word encode(T value) noexcept {
    if constexpr (is_whole) {
      return static_cast<setting_word>(value);
    } else if constexpr (std::is_pointer_v<T>) {
      return static_cast<setting_word>(std::bit_cast<std::uintptr_t>(value));
    } else {
      return std::bit_cast<setting_word>(value);
    }
  }

  atomic<setting_word> word_;
};

/// Options that make sense only together: a struct of 8-byte fields. There are two copies, and a writer fills
/// the one that is not in force, so a reader tries again only if a whole change has overtaken it.
template <class T>
class setting_group {
 public:
  explicit setting_group(const T& initial = {}) noexcept { fill(0, initial); }

  [[nodiscard]] SEAWALL_INLINE T get() const noexcept {
    for (;;) {
      const std::uint64_t revision = revision_.get();
      const T value = read(revision, std::make_index_sequence<size>());
      if (revision_.get() == revision) [[likely]] {
        return value;
      }
    }
  }

  void set(const T& value) noexcept {
    const std::uint64_t next = revision_.get() + 1;
    fill(next, value);
    revision_.set(next);
  }

  /// How many times it has been set.
  [[nodiscard]] std::uint64_t revision() const noexcept { return revision_.get(); }

 private:
  static constexpr std::size_t size = sizeof(T) / sizeof(std::uint64_t);
  using words = std::array<std::uint64_t, size>;

  template <std::size_t... Index>
  [[nodiscard]] SEAWALL_INLINE T read(std::uint64_t revision,
                                      std::index_sequence<Index...> /*all*/) const noexcept {
    return std::bit_cast<T>(words{copies_[revision % 2][Index].get()...});
  }

  void fill(std::uint64_t revision, const T& value) noexcept {
    const auto given = std::bit_cast<words>(value);
    for (std::size_t index = 0; index != size; ++index) copies_[revision % 2][index].set(given[index]);
  }

  setting<std::uint64_t> revision_;
  setting<std::uint64_t> copies_[2][size];
};

}  // namespace seawall::detail
