// Idempotency keys on the client's side: one for each call, whichever way its attempts are made.

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "support/behaviour.hpp"
#include "support/threads.hpp"

#ifdef __unix__
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace seawall::test {
namespace {

class keying_fixture : public behaviour {
 protected:
  reply note_key(const context& ctx) {
    const std::lock_guard lock(mutex_);
    seen_.emplace_back(ctx.idempotency_key());
    return fails().returns;
  }

  /// The key that each of the last call's attempts saw.
  std::string shared_key(std::size_t attempts) {
    const std::lock_guard lock(mutex_);
    const std::vector<std::string> seen = std::exchange(seen_, {});
    std::string first = seen.empty() ? "no attempt" : seen.front();
    EXPECT_EQ(seen, std::vector(attempts, first));
    return first;
  }

  /// `call` is made with the key k1, and then twice with none.
  void expect_a_key_for_each(const std::function<void(const call_options&)>& call, std::size_t attempts) {
    call({.idempotent = false, .idempotency_key = "k1"});
    EXPECT_EQ(shared_key(attempts), "k1");
    call({.idempotent = false});
    const std::string generated = shared_key(attempts);
    call({});
    EXPECT_EQ((std::set<std::string>{"", "k1", generated, shared_key(attempts)}).size(), 4U);
  }

  [[nodiscard]] auto retrying() {
    return builder().seed(1).idempotency_keys().retry({.backoff = constant(0s)});
  }

  const script noting = [this](context& ctx) { return step{note_key(ctx)}; };

 private:
  std::mutex mutex_;
  std::vector<std::string> seen_;
};

SEAWALL_BEHAVIOUR_SUITE(keying, keying_fixture);

TEST_P(keying, retries_and_failovers_share_the_calls_key) {
  const auto policies = retrying().failover({.endpoints = 2}).build();
  expect_a_key_for_each(
      [&](const call_options& options) { EXPECT_FALSE(try_call(policies, noting, options).ok()); }, 6);
}

TEST_P(keying, so_do_hedges_and_jobs_in_a_pool) {
  const thread_pool pool({.threads = 2});
  const auto policies = retrying().hedge({.delay = 1h}).with(pool).build();
  const auto blocking = [this](const context& ctx) { return note_key(ctx); };
  progress ended;
  const auto call = [&](const call_options& options) {
    if (GetParam() == driver::blocking) return static_cast<void>(policies.try_call(blocking, options));
    const int before = ended.count();
    start_call<reply>(policies, blocking, [&](const outcome<reply>&) { ended.step(); }, options);
    ended.await(before + 1);
  };
  expect_a_key_for_each(call, 6);
  pool.shutdown();
}

TEST_P(keying, a_seed_does_not_make_keys_repeat_and_a_call_needs_no_options) {
  EXPECT_FALSE(try_call(retrying().failover({.endpoints = 2}).build(), noting).ok());
  const std::string first = shared_key(6);
  EXPECT_FALSE(try_call(retrying().failover({.endpoints = 2}).build(), noting).ok());
  EXPECT_NE(shared_key(6), first);
}

TEST_P(keying, the_calls_other_options_still_hold) {
  const auto policies = retrying().failover({.endpoints = 2}).build();
  const script slow = [](context& ctx) {
    EXPECT_FALSE(ctx.idempotent());
    EXPECT_EQ(ctx.key(), "host");
    return fails().after(2s);
  };
  const call_options stopped{.stop = cancelled_after(1s), .idempotent = false, .key = "host"};
  EXPECT_EQ(ending(try_call(policies, slow, stopped)), "cancelled");
  EXPECT_EQ(stopped.idempotency_key, "");
  EXPECT_EQ(try_call(policies, slow, {.idempotent = false, .deadline = at(5s), .key = "host"}).attempts(), 2);
}

TEST_P(keying, without_the_policy_a_call_gets_no_key_and_a_write_no_retry) {
  const auto result = try_call(builder().retry().build(), noting, {.idempotent = false});
  EXPECT_EQ(shared_key(1), "");
  EXPECT_EQ(result.why_stopped(), stop_reason::not_idempotent);
}

TEST_P(keying, a_nested_call_does_not_take_its_parents_key) {
  const auto policies = retrying().failover({.endpoints = 2}).build();
  const script nesting = [&](context& ctx) {
    EXPECT_FALSE(try_call(builder().retry().build(), noting, {.parent = &ctx, .idempotent = false}).ok());
    return succeeds();
  };
  EXPECT_TRUE(try_call(policies, nesting).ok());
  EXPECT_EQ(shared_key(1), "");
}

TEST(new_idempotency_keys, are_version_4_uuids_whose_other_digits_all_vary) {
  std::set<std::string> keys;
  std::vector<std::set<char>> digits(36);
  for (int made = 0; made < 1000; ++made) {
    const std::string key = new_idempotency_key();
    ASSERT_EQ(key.size(), 36U);
    keys.insert(key);
    for (std::size_t at = 0; at < key.size(); ++at) digits[at].insert(key[at]);
  }
  EXPECT_EQ(keys.size(), 1000U);
  const std::string form = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  for (std::size_t at = 0; at < form.size(); ++at) {
    const std::string fixed = form[at] == 'y' ? "89ab" : form.substr(at, 1);
    EXPECT_EQ(std::string(digits[at].begin(), digits[at].end()),
              form[at] == 'x' ? "0123456789abcdef" : fixed);
  }
}

#ifdef __unix__
TEST(new_idempotency_keys, differ_between_the_sides_of_a_fork) {
  const std::string before = new_idempotency_key();
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  const std::string own = new_idempotency_key();
  if (child == 0) _exit(write(ends[1], own.data(), own.size()) > 0 ? 0 : 1);
  close(ends[1]);
  std::string childs(own.size(), ' ');
  EXPECT_EQ(read(ends[0], childs.data(), childs.size()), 36);
  close(ends[0]);
  waitpid(child, nullptr, 0);
  EXPECT_EQ((std::set{before, own, childs}).size(), 3U);
}
#endif

}  // namespace
}  // namespace seawall::test
