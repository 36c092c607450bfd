// What a `context` holds: the limits around an attempt, and the notes that it leaves for the pipeline.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "seawall/core/call_notes.hpp"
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

/// What the calls nested in an attempt tell it as they end, as bits.
namespace child_news {
inline constexpr unsigned retried = 1;    ///< one has retried, and failed all the same
inline constexpr unsigned only_once = 2;  ///< one may have had an effect that must not be repeated
}  // namespace child_news

/// What ties an attempt to nested calls that may outlive it.
struct child_link final : attempt_resource {
  child_link() : attempt_resource(purpose::children) {}

  void interrupt(interruption why) noexcept override {
    if (why == interruption::cancellation) cancellation.request_stop();
  }

  std::stop_source cancellation;
  shared<atomic<unsigned>> news = share<atomic<unsigned>>(0U);
};

struct call_scope : pinned {
  SEAWALL_INLINE call_scope(const environment& pipeline, const call_options* given) noexcept
      : env(pipeline), options(given) {}

  SEAWALL_INLINE ~call_scope() {
    release_resources();
    if (call_notes* const held = notes.load(relaxed)) [[unlikely]] {
      call_notes::drop(held);
    }
  }

  const environment& env;
  const call_options* options;  ///< null for a call without any; a layer may change it between attempts
  call_scope* parent = nullptr;
  time_point deadline = never;  ///< the tightest around the point that the call has reached
  // Atomic, because an operation may share its context with other threads.
  atomic<attempt_resource*> resources{nullptr};
  atomic<call_notes*> notes{nullptr};  ///< held, once set
  atomic<duration::rep> began{untimed.time_since_epoch().count()};
  atomic<int> attempt{0};
  atomic<std::uint8_t> children_said{0};  ///< `child_news`
  atomic<bool> called_off{false};         ///< cancelled by its driver, with no stop token
  bool is_async = false;
  bool was_held_up = false;  ///< it has waited, or made an attempt already
  endpoint_id endpoint;
  std::uint16_t part = 0;  ///< which of the scopes that share the notes
  std::optional<verdict> reported;

  /// When the latest attempt did, or `untimed`.
  [[nodiscard]] SEAWALL_INLINE time_point attempt_began() const noexcept {
    return time_point(duration(began.load(relaxed)));
  }

  SEAWALL_INLINE void set_attempt_began(time_point when) noexcept {
    began.store(when.time_since_epoch().count(), relaxed);
  }

  [[nodiscard]] bool has_news() const noexcept {
    return children_said.load(relaxed) != 0 || notes.load() != nullptr;
  }

  void hear_child(unsigned news) noexcept {
    if (news != 0) children_said.fetch_or(static_cast<std::uint8_t>(news), relaxed);
  }

  /// Makes them if need be, and those of its ancestors. Throws if there is no memory.
  SEAWALL_COLD call_notes& own_notes() {
    call_notes* held = notes.load();
    if (held != nullptr) return *held;
    auto* const made = parent == nullptr ? new call_notes(this, nullptr, {}) : parent->notes_for_child(this);
    if (notes.compare_exchange_strong(held, made)) return *made;
    call_notes::drop(made);
    return *held;
  }

  /// For a call that is part of the attempt in progress. The caller owns them.
  SEAWALL_COLD call_notes* notes_for_child(const call_scope* child) {
    return new call_notes(child, &own_notes(), {this, attempt.load(relaxed), part});
  }

  /// This scope, which has no notes, carries on the call in `other`.
  void share_notes(const call_scope& other) noexcept {
    call_notes* const held = other.notes.load();
    if (held == nullptr) return;
    notes.store(held->hold(), relaxed);
    part = held->new_part();
  }

  /// The same for all parts of one call.
  [[nodiscard]] const void* identity() const noexcept {
    const call_notes* const held = notes.load();
    return held == nullptr ? this : held->call();
  }

  /// Whether the call is nested, at any depth, in the one whose `identity()` is `other`.
  [[nodiscard]] SEAWALL_COLD bool is_nested_in(const void* other) const noexcept {
    const call_scope* top = this;
    for (; top->parent != nullptr; top = top->parent) {
      if (top->parent->identity() == other) return true;
    }
    const call_notes* above = top->notes.load();
    while (above != nullptr && (above = above->parent()) != nullptr) {
      if (above->call() == other) return true;
    }
    return false;
  }

  [[nodiscard]] bool idempotent() const noexcept { return options == nullptr || options->idempotent; }

  [[nodiscard]] seawall::priority priority() const noexcept {
    for (const call_scope* call = this; call != nullptr && call->options != nullptr; call = call->parent) {
      if (call->options->priority != priority::normal) return call->options->priority;
    }
    return priority::normal;
  }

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
    for (const attempt_resource* next = resources.load(); next != nullptr; next = next->earlier) {
      if (serves_children(*next)) hear_child(static_cast<const child_link*>(next)->news->load());
    }
    delete resources.exchange(nullptr);
  }
};

}  // namespace seawall::detail
