// What a closed breaker counts, and when it trips, under each of the three rules.
#include <array>

#include "model/breaker_rig.hpp"
#include "model/checker.hpp"

namespace model {
namespace {

enum class rule { in_a_row, by_count, by_time };

seawall::circuit_breaker_options options(rule kind, double threshold, int min_calls, int size = 8) {
  if (kind == rule::in_a_row) return {.trip = seawall::consecutive_failures{min_calls}};
  seawall::failure_rate rate{.threshold = threshold, .window = 10s, .min_calls = min_calls};
  if (kind == rule::by_count) rate.window = seawall::last_calls{size};
  return {.trip = rate};
}

class counting : public scenario, protected breaker_rig {
 protected:
  explicit counting(const seawall::circuit_breaker_options& settings) : breaker_rig(settings) {}

  void expect_tripped() {
    expect("rule_trips", state() == circuit_state::open && !admit().admitted);
    expect("reported_once", reports(circuit_state::closed, circuit_state::open) == 1);
  }
};

// Only all the calls together meet the rule.
struct just_enough : counting {
  just_enough(rule kind, int calls) : counting(options(kind, 0.5, calls)), all_fail(kind == rule::in_a_row) {}

  bool all_fail;

  void run(unsigned thread) override { thread != 0 || all_fail ? call(failure) : quick_success(); }
  void finish() override { expect_tripped(); }
};

// Failures race with a count that finds room for some of them, but not for all.
struct headroom_runs_out : counting {
  headroom_runs_out() : counting(options(rule::by_count, 0.5, 8)) { call(success, 7); }

  void run(unsigned) override { call(failure, 2); }
  void finish() override { expect_tripped(); }
};

// Two failures in four calls. A count that has a failure without its call would see two in three.
struct not_quite_enough : counting {
  explicit not_quite_enough(rule kind) : counting(options(kind, 0.6, 3)) { call(success, 2); }

  void run(unsigned) override { call(failure); }

  void finish() override {
    expect("no_false_trip", state() == circuit_state::closed);
    expect("exact_counts", holds(4, 2));
  }
};

// A healthy breaker skips the recording of successes, and must stop doing so at the first failure.
struct healthy_until_now : counting {
  explicit healthy_until_now(rule kind) : counting(options(kind, 1, 4, 4)), in_a_row(kind == rule::in_a_row) {
    call(success, 5);
  }

  bool in_a_row;

  void run(unsigned thread) override { thread == 0 ? quick_success() : call(failure); }

  void finish() override {
    expect("exact_counts", in_a_row ? snapshot().failures <= 2 : holds(4, 2));
    call(success, in_a_row ? 1 : 4);
    expect("exact_counts", holds(in_a_row ? 0 : 4, 0));
  }
};

// Slow calls, good and bad, recorded across the boundary between two of the count window's blocks.
struct slow_and_failed : counting {
  explicit slow_and_failed(rule kind) : counting(with_slow_calls(kind)) {
    call(success, 14);
    slow = {admit(), admit()};
    advance(2ms);
  }

  static seawall::circuit_breaker_options with_slow_calls(rule kind) {
    seawall::circuit_breaker_options settings = options(kind, 1, 1, 40);
    settings.slow = seawall::slow_calls{.slower_than = 1ms, .threshold = 1};
    return settings;
  }

  std::array<breaker_decision, 2> slow{};

  void run(unsigned thread) override {
    complete(slow.at(thread), thread == 0 ? success : failure);
    if (thread == 0) call(failure);
  }

  void finish() override { expect("exact_counts", holds(17, 2, 2)); }
};

// An old call fails, perhaps tripping the old generation, while the breaker is reset and used again.
struct late_failure : counting {
  explicit late_failure(rule kind) : counting(options(kind, 1, 2)) {
    call(failure);
    late = admit();
  }

  breaker_decision late{};

  void run(unsigned thread) override {
    if (thread == 0) return complete(late, failure);
    reset();
    call(failure);
  }

  void finish() override { expect("stale_result", holds(1, 1)); }
};

// One call is recorded at any point while the count window's ring of 64 goes round and reuses its block.
struct overtaken_by_the_ring : counting {
  overtaken_by_the_ring() : counting(options(rule::by_count, 1, 8)) {}

  void run(unsigned thread) override {
    if (thread == 0) return call(failure);
    for (int pair = 0; pair < 36; ++pair) {
      call(failure);
      call(success);
    }
  }

  // Among the last eight, the extra failure pushes out a failure. Before them, it is gone.
  void finish() override { expect("exact_counts", holds(8, 4)); }
};

// Both threads find that a new bucket has begun, or one is still recording in the old one.
struct bucket_turns : counting {
  bucket_turns() : counting(options(rule::by_time, 1, 10)) { call(success); }

  void run(unsigned thread) override {
    if (thread == 0) advance(1s);
    call(failure);
  }

  void finish() override {
    expect("exact_counts", holds(3, 2));
    advance(10s);
    expect("exact_counts", holds(0, 0));
  }
};

// Neither call fails, but the old successes have expired, and the failures that remain meet the rule.
struct successes_expire : counting {
  successes_expire() : counting(options(rule::by_time, 0.5, 4)) {
    call(success, 4);
    advance(5s);
    call(failure, 2);
    advance(5s);
  }

  void run(unsigned thread) override { thread == 0 ? quick_success() : call(success); }
  void finish() override { expect_tripped(); }
};

// One call is recorded at any point while the time window moves on so far that it reuses its cell.
struct overtaken_by_time : counting {
  overtaken_by_time() : counting(options(rule::by_time, 1, 10)) {}

  void run(unsigned thread) override {
    if (thread == 0) return call(failure);
    advance(8s);
    call(success);
    advance(8s);
    call(failure);
  }

  void finish() override { expect("exact_counts", holds(2, 1) || holds(3, 2)); }
};

constexpr limits pair{.preemptions = 4};
constexpr limits trio{.threads = 3, .preemptions = 3};
constexpr limits long_pair{.preemptions = 2, .random_runs = 500};

constexpr std::array all{
    plan{"in a row: just enough", make<just_enough, rule::in_a_row, 3>, trio},
    plan{"in a row: healthy until now", make<healthy_until_now, rule::in_a_row>, trio},
    plan{"in a row: a late failure", make<late_failure, rule::in_a_row>, pair},
    plan{"by count: just enough", make<just_enough, rule::by_count, 3>, trio},
    plan{"by count: not quite enough", make<not_quite_enough, rule::by_count>, pair},
    plan{"by count: headroom runs out", make<headroom_runs_out>, long_pair},
    plan{"by count: healthy until now", make<healthy_until_now, rule::by_count>, trio},
    plan{"by count: slow and failed", make<slow_and_failed, rule::by_count>, pair},
    plan{"by count: a late failure", make<late_failure, rule::by_count>, pair},
    plan{"by count: overtaken", make<overtaken_by_the_ring>, long_pair},
    plan{"by time: just enough", make<just_enough, rule::by_time, 2>, long_pair},
    plan{"by time: not quite enough", make<not_quite_enough, rule::by_time>, long_pair},
    plan{"by time: slow and failed", make<slow_and_failed, rule::by_time>, long_pair},
    plan{"by time: a late failure", make<late_failure, rule::by_time>, long_pair},
    plan{"by time: a bucket turns", make<bucket_turns>, long_pair},
    plan{"by time: successes expire", make<successes_expire>, long_pair},
    plan{"by time: overtaken", make<overtaken_by_time>, long_pair},
};

}  // namespace

std::span<const plan> plans() {
  return all;
}

}  // namespace model
