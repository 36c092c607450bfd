// What a call must own if it is to outlive its caller: a call in a thread pool, or an async one.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "seawall/core/scope.hpp"
#include "seawall/core/stop_link.hpp"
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
    options_.stop = origin.options->stop;
    if (origin.is_async || (origin.parent != nullptr && origin.parent->cancellable())) {
      cancellation_ = std::make_unique<stop_link>(origin, never);
      options_.stop = cancellation_->token();
    }
  }

  [[nodiscard]] const call_options* options() const noexcept { return &options_; }

 private:
  std::unique_ptr<stop_link> cancellation_;
  call_options options_;
};

/// The layers' cells. Those of up to six built-in policies need no allocation of their own.
class owned_cells : pinned {
 public:
  explicit owned_cells(const call_plan& plan) {
    const std::size_t size = plan.count * plan.cell_size;
    if (size > local_.size()) spilled_ = std::make_unique<std::byte[]>(size);
  }

  [[nodiscard]] std::byte* data() noexcept { return spilled_ ? spilled_.get() : local_.data(); }

 private:
  alignas(std::max_align_t) std::array<std::byte, 192> local_;
  std::unique_ptr<std::byte[]> spilled_;
};

}  // namespace seawall::detail
