// What a call must own if it is to outlive its caller: a call in a thread pool, or an async one.
#pragma once

#include <array>
#include <cstddef>

#include "seawall/core/scope.hpp"
#include "seawall/core/stop_link.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/pipeline/call_machine.hpp"

namespace seawall::detail {

/// The options, deadline and cancellation of the call in `origin`, with no pointer back to it or its parent.
/// The clock of `origin` must outlive this.
class inheritance : pinned {
 public:
  explicit inheritance(call_scope& origin) {
    options_.deadline = origin.deadline;
    if (origin.options == nullptr) return;
    options_.idempotent = origin.options->idempotent;
    options_.idempotency_key = origin.options->idempotency_key;
    options_.priority = origin.options->priority;
    options_.stop = origin.options->stop;
    if (origin.is_async || (origin.parent != nullptr && origin.parent->cancellable())) {
      cancellation_ = share<stop_link>(origin, never);
      options_.stop = cancellation_->token();
    }
  }

  [[nodiscard]] const call_options* options() const noexcept { return &options_; }

 private:
  shared<stop_link> cancellation_;
  call_options options_;
};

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
  static constexpr std::size_t local_size = 128;

  alignas(std::max_align_t) std::array<std::byte, local_size> local_;
  heap_array<std::byte> spilled_;
};

}  // namespace seawall::detail
