// How a policy names its options to the reader of a configuration file.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "seawall/core/time.hpp"
#include "seawall/detail/list.hpp"

namespace seawall {

/// A policy's `keys` calls this once for each option: a `bool`, `int`, `double`, `std::uint64_t`,
/// `std::string` or `any_duration`, or a `std::optional` of one. A value of another type in the file is
/// refused, and so is any other key. `key` must be a literal.
class option_keys : detail::pinned {
 public:
  /// Returns whether the file has a value for it. If not, `option` stays as it is.
  virtual bool operator()(std::string_view key, bool& option) = 0;
  virtual bool operator()(std::string_view key, int& option) = 0;
  virtual bool operator()(std::string_view key, double& option) = 0;
  virtual bool operator()(std::string_view key, std::uint64_t& option) = 0;
  virtual bool operator()(std::string_view key, std::string& option) = 0;
  virtual bool operator()(std::string_view key, any_duration& option) = 0;

  template <std::default_initializable T>
  bool operator()(std::string_view key, std::optional<T>& option) {
    T value{};
    if (!(*this)(key, value)) return false;
    option = value;
    return true;
  }

  /// The file is refused without it.
  template <class T>
    requires std::invocable<option_keys&, std::string_view, T&>
  void required(std::string_view key, T& option) {
    if (!(*this)(key, option)) note_missing(key);
  }

 protected:
  ~option_keys() = default;

 private:
  virtual void note_missing(std::string_view key) = 0;
};

}  // namespace seawall
