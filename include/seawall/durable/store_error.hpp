// What a store throws when it cannot do what was asked.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "seawall/core/verdict.hpp"

namespace seawall {

enum class store_errc : std::uint8_t {
  unavailable = 1,  ///< it cannot be opened or reached, or the link to it was lost
  busy,             ///< a lock, a connection or an answer did not come in time
  full,             ///< no room on the disk, or a limit on size was met
  io_error,
  corrupt,       ///< the data is damaged, or is not a database
  newer_schema,  ///< a later version of Seawall wrote it, and it has been left untouched
  failed,        ///< anything else, such as a missing privilege
};

[[nodiscard]] constexpr std::string_view to_string(store_errc code) noexcept {
  switch (code) {
    case store_errc::unavailable: return "unavailable";
    case store_errc::busy: return "busy";
    case store_errc::full: return "full";
    case store_errc::io_error: return "io_error";
    case store_errc::corrupt: return "corrupt";
    case store_errc::newer_schema: return "newer_schema";
    case store_errc::failed: return "failed";
  }
  return "unknown";
}

class store_error;

namespace detail {
/// `error`, for a cause whose verdict does not follow from its code.
inline store_error judged_as(verdict judged, store_error error) noexcept;
}  // namespace detail

class store_error : public std::runtime_error {
 public:
  store_error(store_errc code, std::string_view cause, bool maybe_applied = false)
      : std::runtime_error(describe(code, cause, maybe_applied)),
        code_(code),
        maybe_applied_(maybe_applied),
        judged_(judge(code, maybe_applied)) {}

  [[nodiscard]] store_errc code() const noexcept { return code_; }

  /// False only if the write is known to have had no effect.
  [[nodiscard]] bool maybe_applied() const noexcept { return maybe_applied_; }

  /// For an attempt that had no effect but through this operation: report it, or return it from a classifier.
  /// A conflict with another transaction is `again`.
  [[nodiscard]] seawall::verdict verdict() const noexcept { return judged_; }

 private:
  friend store_error detail::judged_as(seawall::verdict judged, store_error error) noexcept;

  static seawall::verdict judge(store_errc code, bool maybe_applied) noexcept {
    if (code == store_errc::corrupt || code == store_errc::newer_schema || code == store_errc::failed) {
      return seawall::verdict::permanent();
    }
    return maybe_applied ? seawall::verdict::transient() : seawall::verdict::not_sent();
  }

  static std::string describe(store_errc code, std::string_view cause, bool maybe_applied) {
    std::string text = "seawall: store ";
    text.append(to_string(code)).append(": ").append(cause);
    if (maybe_applied) text += " (the write may have taken effect)";
    return text;
  }

  store_errc code_;
  bool maybe_applied_;
  seawall::verdict judged_;
};

inline store_error detail::judged_as(verdict judged, store_error error) noexcept {
  error.judged_ = judged;
  return error;
}

}  // namespace seawall
