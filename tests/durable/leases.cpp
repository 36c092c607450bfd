// Leases, and the fence that makes their tokens count.
#include "seawall/durable/leases.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "child.hpp"
#include "refusals.hpp"

namespace durable::holding {
namespace {

using namespace std::chrono_literals;
using seawall::fence_table;
using seawall::lease;
using seawall::lease_table;
using testing::ElementsAre;

OVER_STORES(leases);
OVER_STORES(fences);

/// Zero if it is refused.
std::uint64_t token_of(const std::optional<lease>& granted) {
  return granted ? granted->token : 0;
}

/// Adds `text` to the user's report in a transaction of its own, which is committed even if it is refused.
bool add_line(const fence_table& guard, user_connection& user, seawall::fencing_token token,
              const std::string& text, const std::string& resource = "report") {
  user.begin();
  const bool written = guard.write(user.transaction(), resource, token, [&] {
    user.run("INSERT INTO report SELECT count(*), '" + text + "' FROM report");
  });
  user.run("COMMIT");
  return written;
}

constexpr const char* create_report = "CREATE TABLE report (n BIGINT, line TEXT)";
constexpr const char* read_report = "SELECT line FROM report ORDER BY n";

TEST_P(leases, have_one_holder_until_they_end) {
  const lease_table table(open());
  EXPECT_FALSE(table.current("report"));
  EXPECT_EQ(table.acquire("report", "a", 10s).value().deadline, clock->now() + 10s);
  clock->advance(10s - 1ns);
  EXPECT_FALSE(table.acquire("report", "b", 10s));
  EXPECT_FALSE(table.acquire("report", "a", 10s));
  EXPECT_EQ(token_of(table.acquire("another", "b", 10s)), 1U);
  const lease seen = table.current("report").value();
  EXPECT_EQ(std::tie(seen.holder, seen.token, seen.deadline), std::tuple("a", 1U, clock->now() + 1ns));
  clock->advance(1ns);
  EXPECT_FALSE(table.current("report"));
  EXPECT_EQ(token_of(table.acquire("report", "b", 10s)), 2U);
}

TEST_P(leases, tokens_rise_across_releases_restarts_and_a_clock_that_steps_back) {
  for (std::uint64_t expected = 1; expected <= 3; ++expected) {
    const lease_table table(open());
    const lease held = table.acquire("report", "a", 10s).value();
    EXPECT_EQ(held.token, expected);
    EXPECT_TRUE(table.release(held));
    clock->set_wall_time(clock->wall_now() - 1h);
    EXPECT_FALSE(table.release(held));
  }
}

TEST_P(leases, are_renewed_only_while_they_last_and_an_old_holder_cannot_touch_a_new_grant) {
  const lease_table table(open());
  lease old = table.acquire("report", "a", 10s).value();
  clock->advance(9s);
  EXPECT_TRUE(table.renew(old, 10s));
  EXPECT_EQ(old.deadline, clock->now() + 10s);
  clock->advance(9s);
  EXPECT_EQ(token_of(table.current("report")), 1U);
  clock->advance(1s);
  EXPECT_FALSE(table.renew(old, 10s));

  lease next = table.acquire("report", "a", 10s).value();
  EXPECT_FALSE(table.renew(old, 1h) || table.release(old));
  EXPECT_EQ(table.current("report").value().deadline, next.deadline);

  EXPECT_TRUE(table.release(table.current("report").value()));
  EXPECT_FALSE(table.renew(next, 10s));
  EXPECT_EQ(next.deadline, clock->now());
}

TEST_P(leases, rivals_are_never_given_the_same_token_or_the_lease_together) {
  std::vector<std::uint64_t> granted(60);
  {
    std::vector<std::jthread> rivals;
    for (auto mine = granted.begin(); mine != granted.end(); mine += 15) {
      rivals.emplace_back([this, mine] {
        const lease_table table(open());
        for (auto next = mine; next != mine + 15;) {
          if (const std::optional<lease> held = table.acquire("report", "", 10s)) {
            *next++ = held->token;
            EXPECT_TRUE(table.release(*held));
          } else {
            std::this_thread::sleep_for(100us);
          }
        }
      });
    }
  }
  std::vector<std::uint64_t> each(granted.size());
  std::iota(each.begin(), each.end(), 1U);
  std::sort(granted.begin(), granted.end());
  EXPECT_EQ(granted, each);
}

TEST_P(leases, take_any_bytes_and_any_length_up_to_their_limits) {
  const lease_table table(open());
  const std::string name(255, '\0');
  const auto refusal = [&](const std::string& of, const std::string& holder, seawall::duration length) {
    return thrown_by([&] { static_cast<void>(table.acquire(of, holder, length)); });
  };
  EXPECT_EQ(refusal("", "a", 1s), "seawall: lease.name is 0 bytes; allowed: 1 to 255 bytes");
  EXPECT_EQ(refusal(name + "n", "a", 1s), "seawall: lease.name is 256 bytes; allowed: 1 to 255 bytes");
  EXPECT_EQ(refusal(name, name + "n", 1s), "seawall: lease.holder is 256 bytes; allowed: 0 to 255 bytes");
  EXPECT_EQ(refusal(name, "a", 0s), "seawall: lease.length is 0s; allowed: 1ns or more");

  EXPECT_EQ(token_of(table.acquire(name, name, std::chrono::hours::max())), 1U);
  clock->advance(std::chrono::years(100));
  EXPECT_EQ(table.current(name).value().holder, name);
}

TEST_P(leases, a_newer_version_is_left_alone) {
  EXPECT_EQ(token_of(lease_table(open()).acquire("held", "a", 1s)), 1U);
  expect_newer_version_refused(address(), "seawall_leases", [&] { lease_table{open()}; });
}

// It runs on the database's real clock, and believes to the end that it holds the lease.
const role paused_holder("paused_holder", [](const std::vector<std::string>& arguments) {
  const seawall::store store = open_store(arguments.at(0));
  const lease_table table(store);
  const fence_table guard(store);
  user_connection user(arguments.at(0));
  std::optional<lease> granted;
  while (!granted) granted = table.acquire("report", "paused", 50ms);  // a busy machine may use one up
  lease& held = *granted;
  say(add_line(guard, user, held.token, "before the pause") ? "written" : "refused");
  raise(SIGSTOP);
  say(add_line(guard, user, held.token, "after the pause") ? "written" : "refused");
  say(table.renew(held, 1h) || table.release(held) ? "still held" : "lost");
});

TEST_P(leases, a_holder_that_is_stopped_past_its_lease_cannot_write_after_its_successor) {
  user_connection user(address());
  user.run(create_report);
  child holder(paused_holder, {address()});
  ASSERT_EQ(holder.line(), "written");
  ASSERT_TRUE(holder.await_stop());

  const seawall::store store = open_store(address());
  const lease_table table(store);
  std::optional<lease> next;
  while (!(next = table.acquire("report", "successor", 1h))) std::this_thread::sleep_for(5ms);
  EXPECT_TRUE(add_line(fence_table(store), user, next->token, "successor"));

  holder.signal(SIGCONT);
  EXPECT_EQ(holder.line(), "refused");
  EXPECT_EQ(holder.line(), "lost");
  EXPECT_EQ(holder.wait(), 0);
  EXPECT_THAT(user.run(read_report), ElementsAre("before the pause", "successor"));
  EXPECT_EQ(token_of(table.current("report")), next->token);
}

TEST_P(fences, order_tokens_over_all_64_bits_and_keep_resources_apart) {
  const fence_table guard(open());
  user_connection user(address());
  user.run(create_report);
  constexpr std::uint64_t top = std::uint64_t{1} << 63U;
  const std::vector<std::uint64_t> rising{0, 1, 1ULL << 32U, top - 2, top - 1, top, top + 1, UINT64_MAX};
  std::size_t written = 0;
  for (const std::uint64_t seen : rising) {
    for (const std::uint64_t token : rising) {
      const std::string resource = std::to_string(seen) + " then " + std::to_string(token);
      EXPECT_TRUE(add_line(guard, user, seen, "", resource));
      EXPECT_EQ(add_line(guard, user, token, "", resource), token >= seen) << resource;
      EXPECT_EQ(guard.highest(resource), std::max(seen, token));
      written += token >= seen ? 2 : 1;
    }
  }
  EXPECT_EQ(user.run(read_report).size(), written);
}

TEST_P(fences, a_token_is_seen_only_if_its_write_is_committed) {
  const fence_table guard(open());
  user_connection user(address());
  user.run(create_report);
  const auto write = [&](const std::string& resource, const char* statements) {
    EXPECT_TRUE(guard.write(user.transaction(), resource, 9, [&] { user.run(statements); }));
  };
  EXPECT_THROW(write("report", "INSERT INTO report VALUES (0, 'no transaction')"), seawall::store_error);
  user.begin();
  write("report", "INSERT INTO report VALUES (0, 'rolled back')");
  user.run("ROLLBACK");
  user.begin();
  EXPECT_THROW(write("report", "INSERT INTO report VALUES (0, 'threw'); SELECT * FROM missing"),
               std::runtime_error);
  EXPECT_EQ(thrown_by([&] { write("", ""); }), "seawall: fence.resource is 0 bytes; allowed: 1 to 255 bytes");
  user.run("COMMIT");
  EXPECT_EQ(guard.highest("report"), 0U);
  EXPECT_TRUE(add_line(guard, user, 1, "kept"));
  EXPECT_THAT(user.run(read_report), ElementsAre("kept"));
}

TEST_P(fences, racing_writes_land_in_the_order_of_their_tokens) {
  const fence_table guard(open());
  user_connection user(address());
  user.run(create_report);
  {
    std::vector<std::jthread> writers;
    for (int first = 100; first < 104; ++first) {
      writers.emplace_back([&, first] {
        user_connection own(address());
        for (int token = first; token < 180; token += 4) add_line(guard, own, token, std::to_string(token));
      });
    }
  }
  const std::vector<std::string> lines = user.run(read_report);
  EXPECT_TRUE(std::is_sorted(lines.begin(), lines.end()));
  EXPECT_EQ(lines.back(), "179");
  EXPECT_EQ(user.run("SELECT DISTINCT n FROM report").size(), lines.size());  // no two overlapped
}

TEST_P(fences, a_newer_version_is_left_alone) {
  const fence_table guard(open());
  user_connection user(address());
  user.run(create_report);
  EXPECT_TRUE(add_line(guard, user, 34, "", "low"));
  expect_newer_version_refused(address(), "seawall_fences", [&] { fence_table{open()}; });
}

}  // namespace
}  // namespace durable::holding
