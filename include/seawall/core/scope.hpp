// What a `context` holds: the limits around an attempt, and the notes that it leaves for the pipeline.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "seawall/core/call_options.hpp"
#include "seawall/core/environment.hpp"
#include "seawall/core/verdict.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall::detail {

/// Stands for the start of an attempt that nobody has timed.
inline constexpr time_point untimed = time_point::min();

enum class interruption : bool { deadline, cancellation };

/// Something allocated for an attempt when it was first needed. Destroying it destroys those before it.
struct attempt_resource : pinned {
  enum class purpose : std::uint8_t { stop_token, children, callback, request_sent };

  explicit attempt_resource(purpose made_for) noexcept : serves(made_for) {}
  virtual ~attempt_resource() { delete earlier; }

  /// From an async driver, which watches the deadline and the caller on its attempts' behalf.
  virtual void interrupt(interruption /*why*/) noexcept {}

  attempt_resource* earlier = nullptr;
  const purpose serves;
};

/// What ties an attempt to nested calls that may outlive it.
struct child_link final : attempt_resource {
  child_link() : attempt_resource(purpose::children) {}

  void interrupt(interruption why) noexcept override {
    if (why == interruption::cancellation) cancellation.request_stop();
  }

  std::stop_source cancellation;
  std::shared_ptr<atomic<bool>> retried = share<atomic<bool>>(false).as_shared_ptr<atomic<bool>>();
};

struct call_scope : pinned {
  static constexpr std::uint8_t no_endpoint = 255;

  SEAWALL_INLINE call_scope(const environment& pipeline, const call_options* given) noexcept
      : env(pipeline), options(given) {}

  SEAWALL_INLINE ~call_scope() { release_resources(); }

  const environment& env;
  const call_options* options;  ///< null for a call without any; a layer may change it between attempts
  call_scope* parent = nullptr;
  time_point deadline = never;  ///< the tightest around the point that the call has reached
  // Atomic, because an operation may share its context with other threads.
  atomic<attempt_resource*> resources{nullptr};
  atomic<duration::rep> began{untimed.time_since_epoch().count()};
  atomic<int> attempt{0};
  atomic<bool> child_retried{false};
  atomic<bool> called_off{false};  ///< cancelled by its driver, with no stop token
  bool is_async = false;
  std::uint8_t endpoint = no_endpoint;  ///< chosen by a failover
  std::optional<verdict> reported;

  /// When the latest attempt did, or `untimed`.
  [[nodiscard]] SEAWALL_INLINE time_point attempt_began() const noexcept {
    return time_point(duration(began.load(relaxed)));
  }

  SEAWALL_INLINE void set_attempt_began(time_point when) noexcept {
    began.store(when.time_since_epoch().count(), relaxed);
  }

  [[nodiscard]] bool idempotent() const noexcept { return options == nullptr || options->idempotent; }

  /// Whether the operation may run again although an attempt may have taken effect.
  [[nodiscard]] bool repeatable() const noexcept { return idempotent() || !options->idempotency_key.empty(); }

  /// The deadline that came with the call, as opposed to one set by a timeout in the pipeline.
  [[nodiscard]] SEAWALL_INLINE time_point callers_deadline() const noexcept {
    if (options == nullptr) return never;
    return parent == nullptr ? options->deadline : smaller(options->deadline, parent->deadline);
  }

  [[nodiscard]] bool cancellable() const noexcept {
    if (options == nullptr) return false;
    return is_async || options->stop.stop_possible() || (parent != nullptr && parent->cancellable());
  }

  [[nodiscard]] SEAWALL_NOINLINE bool cancelled() const noexcept {
    for (const call_scope* call = this; call != nullptr; call = call->parent) {
      if (call->called_off.load() || (call->options != nullptr && call->options->stop.stop_requested())) {
        return true;
      }
    }
    return false;
  }

  /// Calls `visit` with each token that tells of the cancellation of this call or an ancestor.
  template <class Visit>
  void for_each_stop_token(Visit visit) {
    for (call_scope* call = this; call != nullptr && call->options != nullptr; call = call->parent) {
      if (call->options->stop.stop_possible()) visit(call->options->stop);
      if (call->is_async) visit(call->children().cancellation.get_token());
    }
  }

  template <class Matches>
  [[nodiscard]] attempt_resource* find_resource(Matches matches) const noexcept {
    attempt_resource* found = resources.load();
    while (found != nullptr && !matches(*found)) found = found->earlier;
    return found;
  }

  /// Takes ownership until the attempt ends.
  void keep(attempt_resource* made) noexcept {
    made->earlier = resources.load();
    while (!resources.compare_exchange_weak(made->earlier, made)) {
    }
  }

  SEAWALL_COLD child_link& children() {
    if (attempt_resource* found = find_resource(serves_children)) return static_cast<child_link&>(*found);
    auto* made = new child_link();
    keep(made);
    // Looked at second: the driver may have gone through the resources just before this one was there.
    if (cancelled()) made->interrupt(interruption::cancellation);
    return *made;
  }

  void interrupt(interruption why) const noexcept {
    for (attempt_resource* next = resources.load(); next != nullptr; next = next->earlier)
      next->interrupt(why);
  }

  SEAWALL_INLINE void release_resources() noexcept {
    if (resources.load(relaxed) != nullptr) [[unlikely]] {
      delete_resources();
    }
  }

 private:
  static bool serves_children(const attempt_resource& resource) noexcept {
    return resource.serves == attempt_resource::purpose::children;
  }

  SEAWALL_NOINLINE void delete_resources() noexcept {
    const auto tells_of_retries = [](const attempt_resource& resource) {
      return serves_children(resource) && static_cast<const child_link&>(resource).retried->load();
    };
    if (find_resource(tells_of_retries) != nullptr) child_retried.store(true, relaxed);
    delete resources.exchange(nullptr);
  }
};

}  // namespace seawall::detail
