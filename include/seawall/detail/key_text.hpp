// The keys of a table: hashed and compared a word at a time, and kept in place unless they are long.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "seawall/detail/attributes.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall::detail {

inline constexpr std::size_t longest_key = 1024;

SEAWALL_INLINE std::uint64_t word_at(const char* bytes) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Its high bits are the good ones.
SEAWALL_INLINE std::uint64_t hash_key(std::string_view key, std::uint64_t seed) noexcept {
  std::uint64_t hash = seed + key.size();
  // The product of the halves depends on the seed, so no change to one word is undone by a fixed change to
  // the next.
  const auto add = [&hash](std::uint64_t word) SEAWALL_INLINE_LAMBDA {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    hash += (hash >> 32U) * (hash & 0xffffffffU);
  };
  if (key.size() < 8) {
    std::uint64_t word = 0;
    for (const char byte : key) word = word << 8U | static_cast<unsigned char>(byte);
    add(word << 8U);
  } else {
    for (std::size_t at = 0; at + 8 < key.size(); at += 8) add(word_at(key.data() + at));
    add(word_at(key.data() + key.size() - 8));
  }
  return hash;
}

class key_text {
 public:
  key_text() = default;

  /// At most `longest_key` bytes.
  explicit key_text(std::string_view key) : size_(static_cast<std::uint16_t>(key.size())) {
    if (key.size() > local_.size()) spilled_ = share<heap_array<char>>(key.size());
    key.copy(spilled_ ? spilled_->data() : local_.data(), key.size());
  }

  [[nodiscard]] SEAWALL_INLINE std::string_view view() const noexcept {
    return {size_ > local_.size() ? spilled_->data() : local_.data(), size_};
  }

  [[nodiscard]] SEAWALL_INLINE bool equals(std::string_view key) const noexcept {
    if (key.size() != size_) return false;
    if (key.size() < 8) return key == view();
    const char* const own = view().data();
    std::uint64_t differences = word_at(own + size_ - 8) ^ word_at(key.data() + size_ - 8);
    for (std::size_t at = 0; at + 8 < size_; at += 8)
      differences |= word_at(own + at) ^ word_at(key.data() + at);
    return differences == 0;
  }

 private:
  std::uint16_t size_ = 0;
  std::array<char, 54> local_{};
  shared<heap_array<char>> spilled_;
};

}  // namespace seawall::detail
