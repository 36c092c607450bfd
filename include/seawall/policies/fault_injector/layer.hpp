// The way through a fault injector. A fault that ends the call here is an attempt like any other: it is
// counted, classified and reported by the same steps, so the policies outside cannot tell the difference.
#pragma once

#include <exception>
#include <type_traits>

#include "seawall/engine/call_machine.hpp"
#include "seawall/policies/fallback/fallback.hpp"
#include "seawall/policies/fault_injector/fault_injector.hpp"

namespace seawall::detail {

/// All that does not depend on the types of results.
class fault_layer : public layer {
 public:
  using memory = fault;

  step enter(call_machine& call) const final {
    if (!source(call).is_enabled()) return step::inward;
    if (!may_start(call)) return step::outward;
    const fault drawn = source(call).draw(call.env());
    time_attempt(call);
    if (drawn.latency == duration::zero()) return end_as(drawn.end, call);
    call.remember(memory(drawn));
    waiter& place = call.new_place(waiting_for::time);
    if (drawn.latency >= fault::hang && !source(call).join_hang(place)) return resume(call, wake::withdrawn);
    const step next = call.wait_until(smaller(after(call.now(), drawn.latency), call.deadline()));
    call.notify(event_kind::fault_injected, drawn.latency);
    return next;
  }

  step leave(call_machine& call) const final {
    call.attempt_is_timed = false;
    return step::outward;
  }

  bool withdraw(call_machine& call) const noexcept final {
    return call.remembered<memory>().latency < fault::hang || source(call).leave_hang(call.place());
  }

  step resume(call_machine& call, wake /*how*/) const final {
    if (!call.cancelled() && !call.out_of_time()) {
      call.attempt_is_timed =
          call.remembered<memory>().end == fault::ending::none;  // the latency is part of it
      return end_as(call.remembered<memory>().end, call);
    }
    // As an attempt that has heeded its stop token.
    count_attempt(call);
    end_attempt(call, verdict::transient());
    if (!call.result.is_rejection()) call.time_out();
    return step::outward;
  }

 protected:
  ~fault_layer() = default;

 private:
  virtual fault_source& source(call_machine& call) const noexcept = 0;

  /// Puts the result in the outcome. Throws what copying it throws.
  virtual void store_result(call_machine& call) const = 0;

  SEAWALL_COLD step end_as(fault::ending end, call_machine& call) const {
    if (end == fault::ending::none) return step::inward;
    count_attempt(call);
    call.notify(event_kind::fault_injected);
    const std::exception_ptr error =
        end == fault::ending::error ? source(call).error() : exception_from([&] { store_result(call); });
    if (error) {
      attempt_threw(call, error);
    } else if (end == fault::ending::error) {
      end_attempt(call, verdict::transient(), errc::dropped);  // this build has no exceptions
    } else {
      call.end_attempt_with_value();
    }
    return step::outward;
  }
};

template <class Result, class R>
class typed_fault_layer final : public fault_layer {
  fault_source& source(call_machine& call) const noexcept override {
    return call.state<fault_rule<Result>>();
  }

  void store_result([[maybe_unused]] call_machine& call) const override {
    if constexpr (!std::is_void_v<Result>) {
      outcome_access::record(call.outcome_as<R>()).store([&]() -> R {
        return call.state<fault_rule<Result>>().result;
      });
    }
  }
};

template <class Result, class R>
struct layer_for<fault_rule<Result>, R> : std::type_identity<typed_fault_layer<Result, R>> {};

template <class R>
struct layer_for<fault_rule<void>, R> : std::type_identity<typed_fault_layer<void, void>> {};

template <class Result, class R>
  requires(!std::is_void_v<Result>)
inline constexpr misuse misuse_of<fault_rule<Result>, R> =
    usable_as<const Result&, R> ? misuse::none : misuse::injected_result;

}  // namespace seawall::detail
