// The way through a cache: a call reads a fresh value, loads one, or waits for the call that is loading it.
#pragma once

#include <exception>
#include <memory>
#include <thread>
#include <type_traits>
#include <utility>

#include "seawall/pipeline/call_machine.hpp"
#include "seawall/policies/cache.hpp"

namespace seawall::detail {

/// All that does not depend on the value's type. What copies a value may throw.
class basic_cache_layer : public layer {
 public:
  struct memory {
    shared<cache_load> load{};   ///< that the call leads or follows
    cache_store::index key = 0;  ///< zero if it goes past the cache
  };

  step enter(call_machine& call) const final {
    const call_options* const options = call.scope().options;
    // A write is not answered with another's result.
    if (options == nullptr || options->cache_key.empty() || !options->idempotent) {
      call.remember(memory{});
      return step::inward;
    }
    if (options->cache_key.size() > longest_key) {
      call.refuse({errc::key_too_long});
      return step::outward;
    }
    call.remember(memory{});
    const bool pinned =
        guarded(call, [&] { call.remembered<memory>().key = store(call).pin(options->cache_key); });
    return pinned ? look_up(call) : go_out(call);
  }

  bool withdraw(call_machine& call) const noexcept final {
    return store(call).withdraw(*call.remembered<memory>().load, call.place());
  }

  step resume(call_machine& call, wake how) const final {
    const shared<cache_load> load = std::exchange(call.remembered<memory>().load, {});
    if (how == wake::withdrawn || !load->answers_followers) return look_up(call);
    if (!call.may_go_on()) return go_out(call);
    const call_record own = call.result;
    call.result = load->record;
    call.result.attempts = own.attempts;
    call.result.maybe_applied = call.result.maybe_applied || own.maybe_applied;
    call.result.from_cache = call.result.ok() && !call.result.from_fallback;
    if (load->value) guarded(call, [&] { copy_out(load->value, call); });
    return go_out(call);
  }

  step leave(call_machine& call) const final {
    const auto& held = call.remembered<memory>();
    if (!held.load) return go_out(call);
    cache_load& load = *held.load;
    const call_record& result = call.result;
    // What ended this call alone is no answer for the others. One of them loads in its turn.
    load.answers_followers = result.ok() || (result.judged != verdict_kind::ignored && !call.out_of_time());
    load.record = result;
    if (load.answers_followers && result.has_value) {
      load.answers_followers = !exception_from([&] { load.value = copy_in(call); });
    }
    store(call).finish(held.key, load, load.value && result.ok() && !result.from_fallback && !result.stale);
    return go_out(call);
  }

 protected:
  ~basic_cache_layer() = default;

 private:
  [[nodiscard]] virtual cache_store& store(const call_machine& call) const noexcept = 0;
  [[nodiscard]] virtual shared_object copy_in(call_machine& call) const = 0;
  virtual void copy_out(const shared_object& value, call_machine& call) const = 0;

  template <class Body>
  static bool guarded(call_machine& call, Body body) {
    const std::exception_ptr error = exception_from(body);
    if (error) callers_code_threw(call, error);
    return !error;
  }

  step look_up(call_machine& call) const {
    auto& held = call.remembered<memory>();
    if (!call.may_go_on()) return go_out(call);
    if (held.key == 0) return step::inward;

    const std::thread::id thread = call.scope().is_async ? std::thread::id() : std::this_thread::get_id();
    const auto place = [&]() -> waiter& { return call.new_place(waiting_for::another_call); };
    cache_store::visit found{};
    if (!guarded(call, [&] { found = store(call).arrive(held.key, thread, place); })) return go_out(call);
    if (found.part == cache_store::role::reader) {
      if (answer(call, found.value)) call.notify(event_kind::cache_hit);
      return go_out(call);
    }
    held.load = std::move(found.load);
    const step next =
        found.part == cache_store::role::follower ? call.wait_until(call.deadline()) : step::inward;
    call.notify(event_kind::cache_miss);
    return next;
  }

  bool answer(call_machine& call, const shared_object& value) const {
    call.drop_value();
    if (!guarded(call, [&] { copy_out(value, call); })) return false;
    call.result.judge(verdict::success());
    call.result.exception = nullptr;
    call.result.from_fallback = false;
    call.result.from_cache = true;
    return true;
  }

  step go_out(call_machine& call) const {
    auto& held = call.remembered<memory>();
    if (held.key != 0) {
      if (call.result.judgement().is_failure() && !call.cancelled()) answer_failure(call, held.key);
      store(call).unpin(held.key);
    }
    std::destroy_at(&held);
    return step::outward;
  }

  void answer_failure(call_machine& call, cache_store::index key) const {
    const cache_store::last_value last = store(call).last_good(key);
    if (!last.value) return;
    call.notify(last.stale ? event_kind::stale_served : event_kind::cache_hit);
    call.result.stale = answer(call, last.value) && last.stale;
  }
};

template <class T>
class cache_layer final : public basic_cache_layer {
  static typed_record<T>& record(const call_machine& call) noexcept {
    return outcome_access::record(call.outcome_as<T>());
  }

  [[nodiscard]] cache_store& store(const call_machine& call) const noexcept override {
    return call.state<cache_rule<T>>();
  }

  [[nodiscard]] shared_object copy_in(call_machine& call) const override {
    return share<T>(std::as_const(record(call).box->get()));
  }

  void copy_out(const shared_object& value, call_machine& call) const override {
    record(call).store([&]() -> T { return *static_cast<const T*>(value.get()); });
  }
};

template <class T, class R>
struct layer_for<cache_rule<T>, R> : std::type_identity<cache_layer<T>> {};

template <class T, class R>
inline constexpr misuse misuse_of<cache_rule<T>, R> =
    std::is_same_v<T, R> ? misuse::none : misuse::cached_type;

}  // namespace seawall::detail
