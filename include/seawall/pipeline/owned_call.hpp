// A call, or the inner part of one, that owns all it needs, and so can outlive its caller and its pipeline.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "seawall/core/context.hpp"
#include "seawall/core/stop_link.hpp"
#include "seawall/pipeline/layers.hpp"

namespace seawall::detail {

/// The settings, deadline and cancellation of the call in `origin`, with no pointer back to it.
class inheritance : pinned {
 public:
  explicit inheritance(const frame& origin) : env_(origin.env.shared_from_this()) {
    options_.deadline = origin.bound.deadline;
    if (origin.options == nullptr) return;
    options_.idempotent = origin.options->idempotent;
    options_.idempotency_key = origin.options->idempotency_key;
    options_.stop = origin.options->stop;
    if (origin.parent != nullptr && origin.parent->cancellable()) {
      cancellation_ = std::make_unique<stop_link>(origin, never);
      options_.stop = cancellation_->token();
    }
  }

  [[nodiscard]] const environment& env() const noexcept { return *env_; }
  [[nodiscard]] const call_options* options() const noexcept { return &options_; }

 private:
  std::shared_ptr<const environment> env_;
  std::unique_ptr<stop_link> cancellation_;
  call_options options_;
};

template <class R, class F, class Classifier, class Layers>
struct owned_call;

template <class R, class F, class Classifier, class... States>
struct owned_call<R, F, Classifier, layers<States...>> {
  owned_call(const frame& origin, F&& work, const slot* first, classifier_ref<Classifier> classify)
      : inherited(origin), classifier(classify.share()), callable(std::move(work)) {
    // A skipped pool stays the pipeline's alone, so that dropping the pipeline shuts it down.
    constexpr std::array<bool, sizeof...(States) + 1> passive{passive_layer<States>...};
    for (std::size_t index = 0; index != sizeof...(States); ++index) {
      if (!passive[index]) slots[index] = first[index];
    }
  }

  inheritance inherited;
  std::array<slot, sizeof...(States)> slots;
  slot classifier;
  std::optional<F> callable;
  outcome<R> result = outcome_access::make<R>();
  context ctx{inherited.env(), outcome_access::record(result), inherited.options()};
};

}  // namespace seawall::detail
