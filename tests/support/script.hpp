// An operation written as data, so that every driver can act it out in its own way.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "seawall/seawall.hpp"

namespace seawall::test {

/// What a scripted operation returns. It carries its own verdict, so failing needs no exception.
struct reply {
  std::string text;
  verdict means = verdict::success();
  std::shared_ptr<void> connection{};
};

/// One attempt: it takes this long, and then returns or throws.
struct step {
  reply returns;
  std::exception_ptr thrown{};
  duration takes{};
  bool heeds_stop = false;

  [[nodiscard]] step after(duration length) const {
    step changed = *this;
    changed.takes = length;
    return changed;
  }

  /// Ends in the same way, but early, when the attempt's stop token fires.
  [[nodiscard]] step or_when_stopped() const {
    step changed = *this;
    changed.heeds_stop = true;
    return changed;
  }
};

inline step succeeds(const char* text = "ok") {
  return {{text}};
}

inline step fails(verdict means = verdict::transient(), const char* text = "failed") {
  return {{text, means}};
}

#ifdef __cpp_exceptions
inline step throws(const char* what) {
  return {{}, std::make_exception_ptr(std::runtime_error(what))};
}
#endif

/// Says, as each attempt starts, what that attempt will do.
class script {
 public:
  script(const step& always) : script({always}) {}

  /// One step for each attempt. The last is repeated.
  script(std::initializer_list<step> steps)
      : next_([all = std::vector<step>(steps)](context& ctx) {
          return all[std::min(static_cast<std::size_t>(ctx.attempt()), all.size()) - 1];
        }) {}

  template <class F>
    requires std::is_invocable_r_v<step, F&, context&> && (!std::is_same_v<F, script>)
  script(F next) : next_(std::move(next)) {}

  step operator()(context& ctx) const { return next_(ctx); }

 private:
  std::function<step(context&)> next_;
};

/// One type for all fallback functions and one for all classifiers, so that tests share pipeline types.
using substitute = std::function<reply(const outcome<reply>&)>;
using judge = std::function<verdict(const reply&)>;

/// The exception's text; "none" for a null pointer.
inline std::string text_of(const std::exception_ptr& error) {
  if (!error) return "none";
#ifdef __cpp_exceptions
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "not a std::exception";
  }
#else
  return "an exception";
#endif
}

/// How a call ended: the reply's text, the rejection's code, or "threw" and the exception's text.
inline std::string ending(const outcome<reply>& result) {
  if (result.has_value()) return result.value().text;
  if (const auto why = result.rejection()) return std::string(to_string(why->code));
  return "threw " + text_of(result.exception());
}

/// For an attempt that makes a call of its own, and ends as that call did.
inline step passing_on(const outcome<reply>& inner) {
  return {{ending(inner), result_traits<outcome<reply>>::classify(inner)}};
}

}  // namespace seawall::test

template <>
struct seawall::result_traits<seawall::test::reply> {
  static verdict classify(const test::reply& result) noexcept { return result.means; }
};
