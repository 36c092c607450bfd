// What a call must own if it is to outlive its caller: a call in a thread pool, or an async one.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <memory>

#include "seawall/core/scope.hpp"
#include "seawall/core/stop_link.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/engine/call_machine.hpp"

namespace seawall::detail {

/// The options, deadline and cancellation of the call in `origin`, with no pointer back to it or its parent.
/// The clock of `origin` must outlive this.
class owned_options : pinned {
 public:
  explicit owned_options(call_scope& origin) {
    options_.deadline = origin.deadline;
    if (origin.options == nullptr) return;
    options_.idempotent = origin.options->idempotent;
    for (const auto text : {&call_options::idempotency_key, &call_options::key, &call_options::cache_key}) {
      if (!(origin.options->*text).empty()) options_.*text = origin.options->*text;
    }
    options_.priority = origin.priority();
    options_.stop = origin.options->stop;
    if (origin.is_async || (origin.parent != nullptr && origin.parent->cancellable())) {
      cancellation_ = share<stop_link>(origin, never);
      options_.stop = cancellation_->token();
    }
  }

  /// Keeps `loop` alive.
  scheduler* adopt(const std::shared_ptr<scheduler>& loop) noexcept {
    return (options_.scheduler = loop).get();
  }

  [[nodiscard]] const call_options* options() const noexcept { return &options_; }

 private:
  shared<stop_link> cancellation_;
  call_options options_;
};

/// An inner part of a call starts from what the outer part knows, which reports the deadline that they share.
/// The call has its notes by now.
inline void branch_off(call_machine& call, call_machine& inner) noexcept {
  inner.result = call.result;
  inner.scope().attempt.store(call.result.attempts, relaxed);
  inner.scope().endpoint = call.scope().endpoint;
  inner.is_repeating = call.is_repeating;
  inner.earned() = call.earned();
  inner.scope().share_notes(call.scope());
  inner.reported_expiry = inner.deadline();
  inner.timeout = call.timeout;
  inner.timeout_position = call.timeout_position;
  inner.scope().was_held_up = true;
}

/// The latest attempt of an inner part, which may still be running, becomes the call's.
inline void take_timing(frame& call, const frame& inner) noexcept {
  call.scope().set_attempt_began(inner.scope().attempt_began());
}

/// The result of an inner part that has ended becomes the call's, which holds no value.
template <class R>
void take_result(call_machine& call, call_machine& inner) noexcept {
  typed_record<R>& from = outcome_access::record(inner.outcome_as<R>());
  call.result = from;
  take_timing(call, inner);
  from.exception = nullptr;  // so that another thread, if it is last to drop `inner`, does not destroy it
  if (!from.has_value) return;
  const std::exception_ptr error = exception_from(
      [&] { outcome_access::record(call.outcome_as<R>()).store([&]() -> R { return from.box->take(); }); });
  inner.drop_value();
  if (error) callers_code_threw(call, error);
}

/// The layers' cells. Those of a usual pipeline (one of each core policy, and a second timeout) need no
/// allocation of their own.
class owned_cells : pinned {
 public:
  explicit owned_cells(const call_plan& plan)
      : spilled_(plan.cell_bytes() > local_size ? plan.cell_bytes() : 0) {}

  [[nodiscard]] std::byte* data() noexcept {
    return spilled_.data() != nullptr ? spilled_.data() : local_.data();
  }

 private:
  static constexpr std::size_t local_size = 136;

  alignas(std::max_align_t) std::array<std::byte, local_size> local_;
  heap_array<std::byte> spilled_;
};

}  // namespace seawall::detail
