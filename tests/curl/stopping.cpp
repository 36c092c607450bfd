// Deadlines and cancellation. The server never answers, so an attempt that is not stopped never ends.

#include "fixture.hpp"

namespace seawall::test {
namespace {

TEST_F(curl, tells_a_timeout_before_sending_from_one_after) {
  server.start({silence});
  const auto once = builder().retry({.max_attempts = 1}).timeout(attempt_limit).build();
  std::jthread deadline = expire_at(server.opened);
  const auto in_handshake = web.try_call(once, {.method = "POST", .url = server.url("https")});
  EXPECT_EQ(in_handshake.value().error, CURLE_OPERATION_TIMEDOUT);
  EXPECT_FALSE(in_handshake.maybe_applied());

  deadline = expire_at(server.received);
  const auto unanswered = web.try_call(once, post());
  EXPECT_EQ(unanswered.value().error, CURLE_OPERATION_TIMEDOUT);
  EXPECT_TRUE(unanswered.maybe_applied());
  server.closed.await(2);
}

TEST_F(curl, keeps_a_deadline_on_the_real_clock_whatever_libcurls_own_timeout) {
  server.start({silence});
  const auto real =
      pipeline_builder("real").retry({.max_attempts = 2, .backoff = constant(0s)}).timeout(20ms).build();
  const auto never = [](CURL* handle) { curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, 0L); };
  const auto result = web.try_call(real, {.url = server.url(), .configure = never});
  ASSERT_TRUE(result.rejection());
  EXPECT_EQ(result.rejection()->code, errc::timed_out);
  EXPECT_EQ(result.attempts(), 2);
}

TEST_F(curl, is_woken_by_cancellation_and_leaves_a_usable_client) {
  server.start({reply_with(200), silence, reply_with(200, "next")});
  web.call(api, get());  // on a new connection, one of libcurl's own timers would wake it
  std::stop_source stop = new_stop_source();
  const std::jthread canceller = in_thread([&] {
    server.received.await(2);
    stop.request_stop();
  });
  const auto result = web.try_call(api, get(), {.stop = stop.get_token()});
  ASSERT_TRUE(result.rejection());
  EXPECT_EQ(result.rejection()->code, errc::cancelled);
  EXPECT_TRUE(result.maybe_applied());
  server.closed.await();
  EXPECT_EQ(web.call(api, get()).body, "next");
}

TEST_F(curl, sends_nothing_once_cancelled) {
  server.start({reply_with(200)});
  std::stop_source stop = new_stop_source();
  curl_request request = post();
  request.configure = [&](CURL*) { stop.request_stop(); };
  const auto result = web.try_call(api, request, {.stop = stop.get_token()});
  EXPECT_FALSE(result.maybe_applied());
  EXPECT_EQ(server.opened.count(), 0);
}

TEST_F(curl, lets_an_attempt_in_a_pool_outlive_the_client_and_the_request) {
  server.start({reply_with(200)});
  progress steps;
  const auto pooled = builder().timeout(attempt_limit).thread_pool({.threads = 1}).build();
  const auto linger = [&](CURL*) {
    steps.step();
    steps.await(2);
  };
  const std::jthread deadline = expire_at(steps);
  const auto result = curl_client(direct()).try_call(pooled, {.url = server.url(), .configure = linger});
  steps.step();
  ASSERT_TRUE(result.rejection());
  EXPECT_EQ(result.rejection()->code, errc::timed_out);
}

}  // namespace
}  // namespace seawall::test
