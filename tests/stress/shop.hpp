// Orders that each charge a card in a nested call, which is not idempotent, under retries, hedges, failovers,
// caches and pools. The callers are blocking and async, and of every patience.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "seawall/seawall.hpp"
#include "stress/accounts.hpp"
#include "stress/service.hpp"

namespace stress {

class shop {
 public:
  void order_blocking() {
    const auto placed = std::make_shared<order>(*this);
    placed->end(one_of(pooled_).try_call(blocking_work(placed, roll(3)), new_options()));
  }

  /// Several at a time, so that they overlap on the threads that drive them.
  void order_async() {
    if (orders.get() > 24) return pause();
    const auto placed = std::make_shared<order>(*this);
    const on_end end = [placed](const result& ended) { placed->end(ended); };
    if (roll(3) == 0) {
      seawall::start_call<int>(one_of(pooled_), blocking_work(placed, roll(3)), end, new_options());
    } else {
      seawall::start_call<int>(one_of(unpooled_), callback_work(placed, roll(3)), end, new_options());
    }
  }

  void cancel() {
    stops_.cancel_latest();
    if (roll(10) == 0) answers.clear();
    pause();
  }

  void shut_down() const {
    for (const seawall::thread_pool& pool : {outer_pool_, inner_pool_, network_}) pool.shutdown();
  }

  counter orders;           ///< that anything still refers to
  counter charged;          ///< orders, once nothing does
  counter charged_in_vain;  ///< of those, the ones whose caller was told of a failure
  counter charges_refused;  ///< because another attempt had made one
  counters<seawall::event_kind> events;
  counters<seawall::errc> rejections;
  const seawall::cache<int> answers{{.max_entries = 4, .ttl = std::chrono::minutes(1)}};

 private:
  using result = seawall::outcome<int>;
  using stack = seawall::any_pipeline<int>;
  using on_end = std::function<void(const result&)>;
  using blocking = std::function<int(seawall::context&)>;
  using callback = std::function<void(seawall::context&, const seawall::completion<int>&)>;

  /// Judged when the last attempt that could still charge it has let go.
  struct order {
    explicit order(shop& where) : owner(where), counted(where.orders) {}
    order(const order&) = delete;
    order& operator=(const order&) = delete;

    ~order() {
      EXPECT_EQ(ends, 1);
      EXPECT_LE(charges.get(), 1);
      EXPECT_TRUE(charges.get() == 0 || maybe_applied) << "charged, and reported as not applied";
      owner.charged.add(charges.get());
      if (!ok) owner.charged_in_vain.add(charges.get());
    }

    void end(const result& ended) {
      ++ends;
      ok = ended.ok();
      maybe_applied = ended.maybe_applied();
      if (const auto why = ended.rejection()) owner.rejections[why->code].add();
    }

    shop& owner;
    presence counted;
    counter charges;
    int ends = 0;
    bool ok = false;
    bool maybe_applied = false;
  };

  using ticket = std::shared_ptr<order>;

  static void pause() { std::this_thread::sleep_for(up_to(microseconds(400))); }

  template <std::size_t Count>
  static const stack& one_of(const std::array<stack, Count>& stacks) {
    return stacks.at(static_cast<std::size_t>(roll(Count)));
  }

  /// An attempt may say anything, whatever the calls nested in it have done.
  static int answer(seawall::context& ctx) {
    const std::array verdicts{seawall::verdict::success(),  seawall::verdict::transient(),
                              seawall::verdict::not_sent(), seawall::verdict::not_sent(microseconds(100)),
                              seawall::verdict::again(),    seawall::verdict::transient(),
                              seawall::verdict::ignored()};
    ctx.report(verdicts.at(static_cast<std::size_t>(roll(verdicts.size()))));
    return 0;
  }

  /// The card's issuer says truly whether it has charged.
  static int charge(const ticket& placed, seawall::context& ctx) {
    const bool arrives = roll(2) == 0;
    if (arrives) placed->charges.add();
    pause();
    if (!arrives || roll(2) == 0)
      ctx.report(arrives ? seawall::verdict::transient() : seawall::verdict::not_sent());
    return 0;
  }

  void note_charge(const result& ended) {
    if (ended.rejection() == seawall::rejection{seawall::errc::refused}) charges_refused.add();
  }

  /// `depth` idempotent calls lie between this attempt and the charge.
  blocking blocking_work(const ticket& placed, int depth) {
    return [this, placed, depth](seawall::context& ctx) {
      pause();
      if (depth == 2) {
        static_cast<void>(middle_.try_call(blocking_work(placed, 0), {.parent = &ctx, .cache_key = "stock"}));
      } else if (roll(4) != 0) {
        const blocking pay = [placed](seawall::context& inner) { return charge(placed, inner); };
        note_charge(payments_.try_call(pay, {.parent = &ctx, .idempotent = false}));
      }
      return answer(ctx);
    };
  }

  /// The attempt may end before the call that it has started does.
  callback callback_work(const ticket& placed, int depth) {
    return later([this, placed, depth](seawall::context& ctx, const seawall::completion<int>& done) {
      const bool waits = roll(3) != 0;
      const on_end go_on = [this, &ctx, done, waits](const result& ended) {
        note_charge(ended);
        if (waits) done(answer(ctx));
      };
      const callback pay = later([placed](seawall::context& inner, const seawall::completion<int>& paid) {
        paid(charge(placed, inner));
      });
      if (depth == 2) {
        seawall::start_call<int>(one_of(unpooled_), callback_work(placed, 0), go_on, {.parent = &ctx});
      } else {
        seawall::start_call<int>(payments_, pay, go_on, {.parent = &ctx, .idempotent = false});
      }
      if (!waits) done(answer(ctx));
    });
  }

  /// Goes on in another thread, as a client's reply does.
  [[nodiscard]] callback later(const callback& rest) const {
    return [this, rest](seawall::context& ctx, const seawall::completion<int>& done) {
      const blocking job = [rest, &ctx, done](seawall::context&) { return pause(), rest(ctx, done), 0; };
      EXPECT_FALSE(replies_.submit(job));
    };
  }

  seawall::call_options new_options() {
    seawall::call_options options;
    if (roll(2) == 0) options.cache_key = std::to_string(roll(6));
    if (roll(3) == 0) options.deadline = std::chrono::steady_clock::now() + up_to(milliseconds(4));
    if (roll(3) == 0) options.stop = stops_.new_token();
    return options;
  }

  seawall::pipeline_builder<> listening() {
    return seawall::pipeline_builder("shop").on_event(
        [this](const seawall::event& told) { events[told.kind].add(); });
  }

  /// One type of stack, whose retries are switched off in turn. Each type takes seconds to compile.
  seawall::pipeline_builder<seawall::retry, seawall::cache<int>, seawall::hedge, seawall::retry,
                            seawall::failover, seawall::timeout>
  guarded(int outer_tries, int inner_tries, seawall::duration limit) {
    const auto retries = [](int count) {
      return seawall::retry_options{.max_attempts = count,
                                    .backoff = seawall::full_jitter(microseconds(200), milliseconds(1)),
                                    .retry_rejections = true,
                                    .retry_nested = true};
    };
    const seawall::circuit_breaker_options breaker{.trip = seawall::consecutive_failures{10},
                                                   .open_for = milliseconds(1)};
    return listening()
        .retry(retries(outer_tries))
        .with(answers)
        .hedge({.max_attempts = 3, .delay = microseconds(200)})
        .retry(retries(inner_tries))
        .failover({.endpoints = 3, .circuit_breaker = breaker, .round_robin = inner_tries == 1})
        .timeout(limit);
  }

  const seawall::thread_pool outer_pool_{{.threads = 6, .max_queued = 20}};
  const seawall::thread_pool inner_pool_{{.threads = 4, .max_queued = 20}};
  const seawall::thread_pool network_{{.threads = 4, .max_queued = 100'000}};
  const seawall::pipeline<seawall::thread_pool> replies_ =
      seawall::pipeline_builder("network").with(network_).build();

  const stack payments_ = listening().retry({.backoff = seawall::constant(microseconds(50))}).build();
  const stack middle_ = guarded(2, 1, milliseconds(20)).with(inner_pool_).build();
  const std::array<stack, 2> pooled_{guarded(3, 1, milliseconds(2)).with(outer_pool_).build(),
                                     guarded(1, 3, std::chrono::minutes(1)).with(outer_pool_).build()};
  const std::array<stack, 2> unpooled_{guarded(3, 1, milliseconds(2)).build(),
                                       guarded(1, 3, std::chrono::minutes(1)).build()};

  canceller stops_;
};

}  // namespace stress
