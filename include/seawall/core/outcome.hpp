// How a call ended: with a value, with an exception, or with a rejection.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "seawall/core/errors.hpp"
#include "seawall/core/verdict.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/exceptions.hpp"

namespace seawall {
namespace detail {

/// The part of an outcome that does not depend on the result's type. The policies' rules work on this, so
/// they are compiled once, not for each call site. All zeros is a success.
struct call_record {
  std::exception_ptr exception;
  duration retry_after{};
  int attempts = 0;
  verdict_kind judged = verdict_kind::success;
  std::uint8_t facts = 0;  ///< of the verdict
  errc code{};             ///< zero unless rejected
  stop_reason why_stopped = stop_reason::none;
  bool has_value = false;
  bool maybe_applied = false;
  bool only_once = false;  ///< an attempt may have had an effect that no key and no option makes repeatable
  bool from_fallback = false;
  bool from_cache = false;
  bool stale = false;
  bool late_success = false;  ///< the dependency succeeded, and the call timed out all the same
  bool retried = false;
  bool nested_retried = false;  ///< in the latest attempt, a call with this one as parent retried in vain

  [[nodiscard]] bool ok() const noexcept { return judged == verdict_kind::success; }
  [[nodiscard]] bool is_rejection() const noexcept { return code != errc{}; }
  [[nodiscard]] bool has(unsigned any_of) const noexcept { return (facts & any_of) != 0; }

  [[nodiscard]] verdict judgement() const noexcept {
    return verdict_access::make(judged, retry_after, facts);
  }

  /// Whether a healthy dependency has asked for the request once more. That is no load for a budget to limit.
  [[nodiscard]] bool is_invitation() const noexcept {
    return has(fact::may_pass) && !has(fact::blame | fact::local);
  }

  /// What gates are told: `ignored` for a failure that is not the dependency's.
  [[nodiscard]] verdict charge() const noexcept {
    if (ok() || late_success) return verdict::success();
    if (!has(fact::to_blame))
      return verdict_access::make(verdict_kind::ignored, retry_after, facts & ~fact::may_pass);
    // A substitute that fails has a kind of its own, and the blame of the failure that it answers.
    const bool blames = judged != verdict_kind::ignored && judged != verdict_kind::again;
    return blames ? judgement() : verdict::transient(retry_after);
  }

  /// The verdict that leaves the pipeline. A queue must tell a refused retry from a refused call.
  [[nodiscard]] verdict for_caller() const noexcept {
    const bool refused =
        is_rejection() && has(fact::local) && code != errc::cancelled && code != errc::shut_down;
    // A full process pool refuses inside an attempt.
    const bool tried = maybe_applied || attempts > (code == errc::bulkhead_full ? 1 : 0);
    return refused && tried ? amended(judgement(), fact::tried) : judgement();
  }

  /// The verdict on the whole call, for an attempt that it is part of.
  [[nodiscard]] verdict passed_on() const noexcept {
    const verdict last = maybe_applied ? with_effect(for_caller()) : for_caller();
    return only_once && !ok() ? amended(last, fact::only_once) : last;
  }

  /// Changes the verdict on the same result.
  void amend(verdict result) noexcept {
    judged = result.kind();
    facts = static_cast<std::uint8_t>(verdict_access::facts(result));
    retry_after = result.retry_after();
  }

  void judge(verdict result) noexcept {
    amend(result);
    code = errc{};
    late_success = false;
  }

  /// The inside is about to run again. The value has been dropped; an exception stays, as a cause.
  void begin_again() noexcept {
    judge(verdict::success());
    why_stopped = stop_reason::none;
    from_fallback = nested_retried = false;
  }

  /// The call ends on this side. An earlier attempt's exception stays, as the cause.
  SEAWALL_INLINE void end_locally(verdict as, errc why) noexcept {
    judge(stopped_here(as));
    code = why;
    from_fallback = false;
  }

  SEAWALL_INLINE void refuse(rejection why) noexcept {
    end_locally(verdict::not_sent(why.retry_after), why.code);
  }

  [[noreturn]] SEAWALL_COLD void raise_failure() const {
    if (!is_rejection()) std::rethrow_exception(exception);
    rejected_error error({code, retry_after}, maybe_applied, exception);
    rejected_access::judged(error) = passed_on();
    if (!exception) raise(error);
    // std::nested_exception takes its cause only from inside a handler.
    try_or_handle([&] { std::rethrow_exception(exception); }, [&] { raise(with_nested_cause(error)); });
    std::terminate();  // not reached
  }

 private:
  struct with_nested_cause : rejected_error, std::nested_exception {
    explicit with_nested_cause(const rejected_error& error) : rejected_error(error) {}
  };
};

/// Holds an `R` of any kind, constructed in place from what `make()` returns.
template <class R>
struct value_box {
  template <class Make>
  SEAWALL_INLINE value_box(std::in_place_t /*tag*/, Make& make) : value(make()) {}

  R& get() noexcept { return value; }
  [[nodiscard]] const R& get() const noexcept { return value; }
  R take() { return std::move(value); }

  R value;
};

template <class R>
  requires std::is_reference_v<R>
struct value_box<R> {
  template <class Make>
  value_box(std::in_place_t /*tag*/, Make& make) : target(address_of(make())) {}

  [[nodiscard]] R& get() const noexcept { return *target; }
  R take() noexcept { return static_cast<R>(*target); }
  static std::remove_reference_t<R>* address_of(R referent) noexcept { return std::addressof(referent); }

  std::remove_reference_t<R>* target;
};

template <>
struct value_box<void> {
  template <class Make>
  value_box(std::in_place_t /*tag*/, Make& make) {
    make();
  }

  void get() const noexcept {}
  void take() const noexcept {}
};

template <class R>
struct typed_record : call_record {
  template <class Make>
  SEAWALL_INLINE void store(Make&& make) {
    box.emplace(std::in_place, make);
    has_value = true;
  }

  static void drop(call_record& record) noexcept {
    static_cast<typed_record&>(record).box.reset();
    record.has_value = record.from_cache = record.stale = false;
  }

  std::optional<value_box<R>> box;
};

struct outcome_access;

}  // namespace detail

/// Exactly one holds: `has_value()`, `rejection()`, or neither and `exception()`.
template <class R>
class [[nodiscard]] outcome {
 public:
  using value_type = R;
  using reference = std::add_lvalue_reference_t<R>;
  using const_reference = std::add_lvalue_reference_t<std::conditional_t<std::is_object_v<R>, const R, R>>;

  /// Whether the result was classified a success. A failed status has a value, and is not ok.
  [[nodiscard]] bool ok() const noexcept { return record_.ok(); }

  [[nodiscard]] bool has_value() const noexcept { return record_.has_value; }

  /// Without a value, rethrows the exception or throws `rejected_error`.
  reference value() & {
    require_value();
    return record_.box->get();
  }

  const_reference value() const& {
    require_value();
    return record_.box->get();
  }

  SEAWALL_INLINE R value() && {
    require_value();
    return record_.box->take();
  }

  /// What was thrown last. Beside a rejection, this is its cause.
  [[nodiscard]] std::exception_ptr exception() const noexcept { return record_.exception; }

  [[nodiscard]] std::optional<seawall::rejection> rejection() const noexcept {
    if (!record_.is_rejection()) return std::nullopt;
    return seawall::rejection{record_.code, record_.retry_after};
  }

  /// A refusal is `not_sent`, a timeout `transient` and a cancellation `ignored`.
  [[nodiscard]] seawall::verdict verdict() const noexcept { return record_.for_caller(); }

  /// How many times the operation was started.
  [[nodiscard]] int attempts() const noexcept { return record_.attempts; }

  /// False only if the call is known to have had no effect, nor has any call nested in it that is
  /// neither idempotent nor keyed.
  [[nodiscard]] bool maybe_applied() const noexcept { return record_.maybe_applied; }

  [[nodiscard]] stop_reason why_stopped() const noexcept { return record_.why_stopped; }

  /// Whether the value or exception is a fallback's.
  [[nodiscard]] bool from_fallback() const noexcept { return record_.from_fallback; }

  /// Whether the value was kept by a cache, or loaded for it by another call.
  [[nodiscard]] bool from_cache() const noexcept { return record_.from_cache; }

  /// Whether it is an expired value from a cache, which answers a failure.
  [[nodiscard]] bool stale() const noexcept { return record_.stale; }

 private:
  friend detail::outcome_access;

  outcome() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would zero the value's storage

  SEAWALL_INLINE void require_value() const {
    if (!record_.has_value) record_.raise_failure();
  }

  detail::typed_record<R> record_;
};

namespace detail {

struct outcome_access {
  template <class R>
  static outcome<R> make() noexcept {
    return {};
  }

  template <class R>
  SEAWALL_INLINE static outcome<R> first_success(value_box<R>& value) {
    outcome<R> made;
    made.record_.store([&]() -> R { return value.take(); });
    made.record_.attempts = 1;
    made.record_.maybe_applied = true;
    return made;
  }

  template <class R>
  SEAWALL_INLINE static outcome<R> refused(rejection why) noexcept {
    outcome<R> made;
    made.record_.refuse(why);
    return made;
  }

  template <class R>
  static typed_record<R>& record(outcome<R>& result) noexcept {
    return result.record_;
  }

  template <class R>
  static const call_record& record(const outcome<R>& result) noexcept {
    return result.record_;
  }
};

}  // namespace detail
}  // namespace seawall
