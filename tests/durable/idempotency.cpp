// The idempotency table, one request at a time.
#include "seawall/durable/idempotency.hpp"

#include <chrono>
#include <limits>
#include <string>

#include "refusals.hpp"
#include "seawall/seawall.hpp"

namespace durable::one_at_a_time {
namespace {

using namespace std::chrono_literals;
using seawall::idempotency_claim;
using seawall::idempotency_table;
using seawall::keyed_request;
using seawall::saved_result;
using state = seawall::idempotency_state;

OVER_STORES(idempotency);

constexpr keyed_request order{.scope = "alice", .key = "K", .payload = "P"};
constexpr keyed_request other_payload{.scope = "alice", .key = "K", .payload = "Q"};

/// Runs the request with a handler that gives `body`, and returns the state and the answer's body.
std::string ask(const idempotency_table& table, const keyed_request& request,
                const std::string& body = "new") {
  bool ran = false;
  const auto answer = table.run(request, [&] { return ran = true, saved_result{200, body}; });
  EXPECT_EQ(ran, answer.state == state::ran);
  return std::string(to_string(answer.state)) + (answer.result.body.empty() ? "" : " ") + answer.result.body;
}

std::string records_at(const std::string& address) {
  return user_connection(address).run("SELECT count(*) FROM seawall_idempotency").at(0);
}

TEST_P(idempotency, a_duplicate_is_in_flight_and_then_replayed_and_another_payload_is_refused) {
  const idempotency_table table(open());
  const auto first = table.run(order, [&] {
    clock->advance(1s);
    EXPECT_EQ(ask(table, order), "in_flight");
    EXPECT_EQ(table.begin(order).lease_left, 59s);
    EXPECT_EQ(ask(table, other_payload), "mismatch");
    clock->advance(4s);
    return saved_result{201, "first"};
  });
  EXPECT_EQ(first.state, state::ran);
  clock->advance(1s);
  EXPECT_EQ(ask(table, order), "replayed first");
  clock->advance(1s);
  EXPECT_EQ(ask(table, other_payload), "mismatch");
  EXPECT_EQ(ask(idempotency_table(open()), order), "replayed first");
}

TEST_P(idempotency, scopes_keys_and_payloads_are_told_apart_by_every_byte) {
  using namespace std::string_view_literals;
  const idempotency_table table(open());
  for (const keyed_request request : {keyed_request{"ab", "c"},
                                      {"a", "bc"},
                                      {"", "abc"},
                                      {"", "ABC"},
                                      {"", "abc\0"sv},
                                      {"\xff", "'; DROP TABLE seawall_idempotency"}}) {
    EXPECT_EQ(ask(table, request), "ran new");
    EXPECT_EQ(ask(table, request), "replayed new");
    EXPECT_EQ(ask(table, {request.scope, request.key, "\0"sv}), "mismatch");
  }
}

TEST_P(idempotency, a_failure_is_replayed_like_any_result) {
  const idempotency_table table(open());
  const saved_result failure{std::numeric_limits<int>::min(), std::string("\0\xff", 2)};
  EXPECT_EQ(table.run(order, [&] { return saved_result(failure); }).result, failure);
  EXPECT_EQ(table.begin(order).result, failure);
}

TEST_P(idempotency, so_is_the_start_of_an_exceptions_text) {
  const idempotency_table table(open());
  const std::string text(10'000, 'e');
  const auto fail = [&]() -> saved_result { throw std::range_error(text); };
  EXPECT_EQ(thrown_by<std::range_error>([&] { static_cast<void>(table.run(order, fail)); }), text);
  clock->advance(1h);
  EXPECT_EQ(thrown_by<seawall::replayed_error>([&] { ask(table, order); }), text.substr(0, 1024));
  EXPECT_EQ(ask(table, other_payload), "mismatch");
}

TEST_P(idempotency, a_refusal_a_cancellation_or_a_conflict_is_no_result_and_the_next_duplicate_runs) {
  using seawall::errc;
  using seawall::rejected_error;
  const idempotency_table table(open());
  const seawall::store_error busy(seawall::store_errc::busy, "deadlock");
  int attempts = 0;
  for (const std::exception_ptr& error :
       {std::make_exception_ptr(rejected_error({errc::circuit_open})),
        std::make_exception_ptr(rejected_error({errc::cancelled})),
        std::make_exception_ptr(seawall::detail::judged_as(seawall::verdict::again(), busy))}) {
    const auto fail = [&](const idempotency_claim& claim) -> saved_result {
      EXPECT_EQ(claim.attempt, ++attempts);
      std::rethrow_exception(error);
    };
    EXPECT_THROW(static_cast<void>(table.run(order, fail)), std::runtime_error);
  }
  EXPECT_EQ(attempts, 3);
  EXPECT_EQ(ask(table, other_payload), "mismatch");
  EXPECT_EQ(ask(table, order), "ran new");
}

TEST_P(idempotency, a_call_that_was_given_up_and_may_be_under_way_keeps_the_lease) {
  const idempotency_table table(open());
  const auto fail = []() -> saved_result { throw seawall::rejected_error({seawall::errc::timed_out}, true); };
  EXPECT_THROW(static_cast<void>(table.run(order, fail)), seawall::rejected_error);
  EXPECT_EQ(ask(table, order), "in_flight");
  clock->advance(60s);
  EXPECT_EQ(table.begin(order).claim.attempt, 2);
}

TEST_P(idempotency, but_one_that_has_no_key_and_is_not_idempotent_is_never_made_again) {
  const idempotency_table table(open());
  const auto bank = seawall::pipeline_builder("bank").clock(clock).standard().build();
  const auto charge = [&] {
    const auto too_slow = [&](seawall::context& /*ctx*/) {
      clock->advance(2s);
      throw std::runtime_error("no reply");
    };
    bank.call(too_slow, {.idempotent = false, .deadline = clock->now() + 1s});
    return saved_result{};
  };
  EXPECT_THROW(static_cast<void>(table.run(order, charge)), seawall::rejected_error);
  clock->advance(1h);
  EXPECT_EQ(thrown_by<seawall::replayed_error>([&] { ask(table, order); }),
            "seawall: timed_out (an attempt may have taken effect)");
}

TEST_P(idempotency, a_duplicate_takes_over_when_the_lease_ends_and_the_old_owner_can_do_no_more) {
  const idempotency_table table(open(), {.lease = 10s});
  const idempotency_claim old = table.begin(order).claim;
  EXPECT_EQ(old.attempt, 1);
  clock->advance(10s - 1ns);
  EXPECT_EQ(ask(table, order), "in_flight");
  clock->advance(1ns);
  EXPECT_EQ(ask(table, other_payload), "mismatch");
  const idempotency_claim next = table.begin(order).claim;
  EXPECT_EQ(next.attempt, 2);

  EXPECT_FALSE(table.save(old, {200, "old"}) || table.renew(old) || table.release(old));
  EXPECT_TRUE(table.save(next, {200, "next"}));
  EXPECT_FALSE(table.save(next, {200, "again"}) || table.renew(next) || table.release(next));
  EXPECT_EQ(ask(table, order), "replayed next");
}

TEST_P(idempotency, a_handler_that_was_taken_over_still_hands_back_its_result) {
  const idempotency_table table(open());
  const auto slow = table.run(order, [&] {
    clock->advance(60s);
    EXPECT_EQ(ask(table, order), "ran new");
    return saved_result{200, "slow"};
  });
  EXPECT_EQ(slow.state, state::unsaved);
  EXPECT_EQ(slow.result.body, "slow");
  EXPECT_FALSE(slow.error);
  EXPECT_EQ(ask(table, order), "replayed new");
}

TEST_P(idempotency, so_does_one_whose_store_failed_and_it_can_be_saved_later) {
  const idempotency_table table(open());
  user_connection database(address());
  const auto answer = table.run(order, [&] {
    database.run("ALTER TABLE seawall_idempotency RENAME TO hidden");
    return saved_result{200, "done"};
  });
  EXPECT_EQ(answer.state, state::unsaved);
  ASSERT_TRUE(answer.error);
  EXPECT_THROW(std::rethrow_exception(answer.error), seawall::store_error);
  EXPECT_THROW(static_cast<void>(table.run(order, []() -> saved_result { throw std::logic_error("ran"); })),
               seawall::store_error);

  database.run("ALTER TABLE hidden RENAME TO seawall_idempotency");
  EXPECT_TRUE(table.save(answer.claim, answer.result));
  EXPECT_EQ(ask(table, order), "replayed done");
}

TEST_P(idempotency, an_owner_keeps_its_claim_by_renewing_or_until_someone_takes_it) {
  const idempotency_table table(open(), {.lease = 10s, .retention = 1s});
  const idempotency_claim claim = table.begin(order).claim;
  clock->advance(9s);
  EXPECT_TRUE(table.renew(claim));
  clock->advance(9s);
  EXPECT_EQ(table.prune(), 0U);
  EXPECT_EQ(ask(table, order), "in_flight");
  clock->advance(1500ms);
  EXPECT_TRUE(table.save(claim, {}));
  EXPECT_EQ(ask(table, order), "replayed");
}

TEST_P(idempotency, a_released_key_is_as_new_unless_an_earlier_owner_may_have_done_something) {
  const idempotency_table table(open());
  const auto busy = table.run(other_payload, [&](const idempotency_claim& claim) {
    EXPECT_TRUE(table.release(claim));
    return saved_result{429};
  });
  EXPECT_EQ(busy.state, state::unsaved);
  EXPECT_EQ(table.begin(order).claim.attempt, 1);

  clock->advance(60s);
  const idempotency_claim second = table.begin(order).claim;
  EXPECT_TRUE(table.release(second));
  EXPECT_FALSE(table.save(second, {}));
  EXPECT_EQ(ask(table, other_payload), "mismatch");
  EXPECT_EQ(table.begin(order).claim.attempt, 3);
}

TEST_P(idempotency, a_key_is_forgotten_a_day_after_its_result_was_saved) {
  const idempotency_table table(open());
  const idempotency_claim first = table.begin(order).claim;
  clock->advance(30s);
  EXPECT_TRUE(table.save(first, {200, "first"}));
  clock->advance(24h - 1ns);
  EXPECT_EQ(table.prune(), 0U);
  EXPECT_EQ(ask(table, order), "replayed first");
  clock->advance(1ns);
  EXPECT_EQ(table.begin(other_payload).claim.attempt, 1);
  EXPECT_FALSE(table.save(first, {}));
  EXPECT_EQ(ask(table, order), "mismatch");
}

TEST_P(idempotency, expired_records_go_as_new_ones_come_or_all_at_once) {
  const idempotency_table table(open());
  for (int key = 0; key < 144; ++key) static_cast<void>(table.begin({.key = std::to_string(key)}));
  clock->advance(24h + 60s);
  EXPECT_EQ(ask(table, order), "ran new");
  EXPECT_EQ(records_at(address()), "81");
  EXPECT_EQ(table.prune(), 80U);
  EXPECT_EQ(ask(table, order), "replayed new");
}

TEST_P(idempotency, the_longest_times_do_not_overflow) {
  const idempotency_table table(open(),
                                {.lease = std::chrono::hours::max(), .retention = std::chrono::hours::max()});
  const idempotency_claim claim = table.begin(order).claim;
  clock->advance(std::chrono::years(100));
  EXPECT_EQ(ask(table, order), "in_flight");
  EXPECT_TRUE(table.save(claim, {}));
  EXPECT_EQ(ask(table, order), "replayed");
}

TEST_P(idempotency, sizes_and_options_past_their_limits_are_refused) {
  const idempotency_table table(open());
  const std::string name(255, 'n');
  const std::string large(1 << 20, 'x');
  const auto refusal = [&](const keyed_request& request) { return thrown_by([&] { ask(table, request); }); };
  EXPECT_EQ(refusal({}), "seawall: request.key is 0 bytes; allowed: 1 to 255 bytes");
  EXPECT_EQ(refusal({.key = name + "n"}), "seawall: request.key is 256 bytes; allowed: 1 to 255 bytes");
  EXPECT_EQ(refusal({name + "n", "K"}), "seawall: request.scope is 256 bytes; allowed: 0 to 255 bytes");
  EXPECT_THAT(refusal({"", "K", large + "x"}), testing::HasSubstr("request.payload is 1048577 bytes"));
  EXPECT_EQ(records_at(address()), "0");

  ask(table, {name, name, large}, large);
  EXPECT_TRUE(ask(table, {name, name, large}) == "replayed " + large);

  // The work has been done, so it is not done again.
  const std::string too_large = "seawall: result.body is 1048577 bytes; allowed: 0 to 1048576 bytes";
  EXPECT_EQ(thrown_by([&] { ask(table, order, large + "x"); }), too_large);
  EXPECT_EQ(thrown_by<seawall::replayed_error>([&] { ask(table, order); }), too_large);

  EXPECT_EQ(thrown_by([&] { idempotency_table(open(), {.lease = 0s}); }),
            "seawall: idempotency.lease is 0s; allowed: 1ns or more");
  EXPECT_EQ(thrown_by([&] { idempotency_table(open(), {.retention = -1s}); }),
            "seawall: idempotency.retention is -1s; allowed: 1ns or more");
}

TEST_P(idempotency, a_newer_version_is_left_alone) {
  EXPECT_EQ(ask(idempotency_table(open()), order), "ran new");
  clock->advance(24h);
  expect_newer_version_refused(address(), "seawall_idempotency", [&] { idempotency_table{open()}; });
}

}  // namespace
}  // namespace durable::one_at_a_time
