// What a store throws when it cannot do what was asked.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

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

class store_error : public std::runtime_error {
 public:
  store_error(store_errc code, std::string_view cause, bool maybe_applied = false)
      : std::runtime_error(describe(code, cause, maybe_applied)),
        code_(code),
        maybe_applied_(maybe_applied) {}

  [[nodiscard]] store_errc code() const noexcept { return code_; }

  /// False only if the write is known to have had no effect.
  [[nodiscard]] bool maybe_applied() const noexcept { return maybe_applied_; }

 private:
  static std::string describe(store_errc code, std::string_view cause, bool maybe_applied) {
    std::string text = "seawall: store ";
    text.append(to_string(code)).append(": ").append(cause);
    if (maybe_applied) text += " (the write may have taken effect)";
    return text;
  }

  store_errc code_;
  bool maybe_applied_;
};

}  // namespace seawall
