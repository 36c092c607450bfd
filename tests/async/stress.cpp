// Real threads and the real clock: completions, cancellations, permits, pool work and deadlines all race, and
// at the end everything is accounted for. How many calls are made depends on the machine; no check does.

#include <atomic>
#include <mutex>
#include <random>
#include <vector>

#include "async/fixture.hpp"
#include "async/test_loop.hpp"

namespace seawall::test {
namespace {

constexpr int permit_count = 3;

unsigned draw(unsigned bound) {
  static std::atomic<unsigned> seeds{1};
  thread_local std::minstd_rand random(seeds++);
  return static_cast<unsigned>(random() >> 8U) % bound;
}

/// Things to be done later, in any order, by whichever thread comes by.
class errands {
 public:
  void add(std::function<void()> errand) {
    const std::lock_guard lock(mutex_);
    list_.push_back(std::move(errand));
  }

  void run_one() {
    std::unique_lock lock(mutex_);
    if (list_.empty()) return lock.unlock(), std::this_thread::yield();
    std::swap(list_[draw(static_cast<unsigned>(list_.size()))], list_.back());
    const std::function<void()> errand = std::move(list_.back());
    list_.pop_back();
    lock.unlock();
    errand();
  }

 private:
  std::mutex mutex_;
  std::vector<std::function<void()>> list_;
};

/// A coroutine that starts at once and destroys itself.
struct detached {
  struct promise_type {
    detached get_return_object() const { return {}; }
    std::suspend_never initial_suspend() const { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const {}
    void unhandled_exception() const { std::terminate(); }
  };
};

struct resumed_by : std::suspend_always {
  explicit resumed_by(errands& given) : others(given) {}
  void await_suspend(std::coroutine_handle<> waiter) const { others.add(waiter); }

  errands& others;
};

class async_stress : public ::testing::Test {
 protected:
  using call_end = std::function<void(outcome<reply>)>;

  void start_one(const std::shared_ptr<scheduler>& loop) {
    call_options options{.scheduler = loop};
    if (draw(3) == 0) options.deadline = real_clock()->now() + 20us * draw(100);
    if (draw(3) == 0) {
      std::stop_source stop = new_stop_source();
      options.stop = stop.get_token();
      others.add([stop]() mutable { stop.request_stop(); });
    }
    ++started;
    const call_end done = [this, once = std::make_shared<int>(0),
                           keep = alive](const outcome<reply>& result) {
      EXPECT_EQ(++*once, 1);
      attempts_reported += result.attempts();
      ++ended;
    };
    const unsigned form = draw(8);
    if (form < 4) return start_call<reply>(policies_, by_callback_, done, options);
    if (form == 4) return start_call<reply>(pooled_, blocking_, walked_away(done), options);
    if (form == 5 && !loop) return done(policies_.try_call(counted_blocking_, options));
    await(co_try_call(policies_, by_coroutine_, options), done);
  }

  /// Starts calls until `end`, and helps others along until all have ended.
  void serve(time_point end, const std::shared_ptr<test_loop>& loop) {
    while (real_clock()->now() < end) {
      if (started - ended < 12) start_one(loop);
      help(loop);
    }
    --starters;
    EXPECT_TRUE(eventually([&] { return help(loop), all_ended(); })) << "a call was lost";
  }

  [[nodiscard]] bool all_ended() const { return starters == 0 && started == ended; }

  void help(const std::shared_ptr<test_loop>& loop) {
    others.run_one();
    if (loop) loop->run_posted(), loop->fire_timer();
  }

  std::atomic<int> starters{2};
  std::atomic<int> started{0};
  std::atomic<int> ended{0};
  std::atomic<int> inside{0};
  std::atomic<int> attempts_made{0};
  std::atomic<int> attempts_reported{0};
  std::atomic<int> ends_heard{0};
  const std::shared_ptr<int> alive = std::make_shared<int>();
  errands others;
  const bulkhead permits{{.max_concurrent = permit_count, .max_queued = 6, .max_wait = 1ms}};
  const circuit_breaker breaker{{.trip = consecutive_failures{12}, .open_for = 100us}};
  const thread_pool pool{{.threads = 1, .max_queued = 1}};

 private:
  static detached await(call_awaitable<reply, outcome<reply>> call, call_end done) { done(co_await call); }

  /// The attempts of work that was left behind are not all reported, so none of a pool's are counted.
  call_end walked_away(const call_end& done) {
    return [this, done](outcome<reply> result) {
      attempts_reported -= result.attempts();
      done(std::move(result));
    };
  }

  /// Counts as inside the bulkhead until `leave`, which comes before the attempt ends.
  void enter() {
    ++attempts_made;
    EXPECT_LE(++inside, permit_count);
  }

  reply leave() { return --inside, draw(2) == 0 ? good : bad; }

  void attempt(const completion<reply>& done) {
    enter();
    const auto finish = [this, done, left = std::make_shared<std::once_flag>()] {
      std::call_once(*left, [this] { leave(); });
      if (draw(8) != 0) done(draw(2) == 0 ? good : bad);
    };
    const unsigned way = draw(6);
    if (way == 0) return finish();
    if (way <= 2) done.on_cancel([finish, done] { finish(), done(bad); });
    if (way >= 2) others.add(finish);
    if (way == 3) others.add(finish);
  }

  const pipeline_builder<> settings_ = pipeline_builder("stress").on_event([this](const event& told) {
    if (told.kind == event_kind::call_succeeded || told.kind == event_kind::call_failed) ++ends_heard;
  });
  const retry again_{{.backoff = full_jitter(50us, 200us)}};
  const pipeline<retry, circuit_breaker, bulkhead, timeout> policies_ =
      settings_.with(again_).with(breaker).with(permits).timeout(300us).build();
  const pipeline<bulkhead, timeout, thread_pool> pooled_ =
      settings_.with(permits).timeout(100us).with(pool).build();

  const callback_work by_callback_ = [this, keep = alive](context&, const completion<reply>& done) {
    attempt(done);
  };
  const coroutine_work by_coroutine_ = [this](context& ctx) -> task<reply> {
    enter();
    const auto guard = ctx.on_cancel([] {});
    if (draw(4) != 0) co_await resumed_by(others);
    co_return leave();
  };
  const work blocking_ = [](context& ctx) { return ctx.stop_token().stop_requested() ? bad : good; };
  const work counted_blocking_ = [this](context&) { return enter(), leave(); };
};

TEST_F(async_stress, everything_is_accounted_for) {
  const long held_by_fixture = alive.use_count();
  const auto loop = std::make_shared<test_loop>();
  const time_point end = real_clock()->now() + 2s;
  {
    const std::jthread without_loop = in_thread([&] { serve(end, nullptr); });
    const std::jthread helper =
        in_thread([&] { EXPECT_TRUE(eventually([&] { return help(nullptr), all_ended(); })); });
    serve(end, loop);
  }
  pool.shutdown();
  EXPECT_TRUE(eventually([&] { return alive.use_count() == held_by_fixture; }));
  EXPECT_EQ(ends_heard, started);
  EXPECT_EQ(attempts_reported, attempts_made);
  EXPECT_EQ(inside, 0);
  EXPECT_EQ(permits.snapshot().in_use, 0);
  EXPECT_EQ(permits.snapshot().queued, 0);
  EXPECT_EQ(breaker.snapshot().probes, 0);
  EXPECT_EQ(loop->timers(), 0);
  RecordProperty("calls", started);
}

}  // namespace
}  // namespace seawall::test
