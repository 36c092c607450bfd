// What `grpc_channel_arguments` does for a connection that ends, or goes silent. gRPC's timers are real.

#include "fixture.hpp"
#include "support/loopback.hpp"

namespace seawall::test {
namespace {

TEST_P(rpc, moves_a_call_that_was_never_sent_to_the_next_connection) {
  // The second call waits in the client for a stream, until the server retires the connection.
  service.script = {[&](grpc::ServerContext& served) {
                      EXPECT_TRUE(eventually([&] { return served.IsCancelled(); }));
                      return grpc::Status::CANCELLED;
                    },
                    ending(grpc::OK)};
  const loopback_server ageing(service,
                               {{GRPC_ARG_MAX_CONCURRENT_STREAMS, 1}, {GRPC_ARG_MAX_CONNECTION_AGE_MS, 200}});
  stub = ageing.connect();
  std::stop_source stop = new_stop_source();
  const std::jthread first = in_thread([&] { (void)get(thrice, {.stop = stop.get_token()}); });
  service.received.await();
  const quote_outcome second = get(thrice, {.idempotent = false});
  stop.request_stop();
  EXPECT_TRUE(second.ok()) << second.value().status.error_message();
  EXPECT_EQ(service.received.count(), 2);
}

TEST_P(rpc, never_resends_a_call_that_the_server_has_seen) {
  service.script = {hanging()};
  const loopback_server ageing(
      service, {{GRPC_ARG_MAX_CONNECTION_AGE_MS, 50}, {GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, 50}});
  stub = ageing.connect();
  EXPECT_FALSE(get(thrice, {.idempotent = false}).ok());
  EXPECT_LE(service.received.count(), 1);
}

TEST_P(rpc, replaces_a_connection_that_has_gone_silent) {
  service.script = {ending(grpc::OK)};
  loopback_relay relay(server.port());
  stub = connect_to(relay.port(), grpc_channel_arguments(2s, 1s));
  ASSERT_TRUE(get(thrice).ok());
  relay.silence();

  // As behind an open breaker, calls are brief and rare, so hardly any is waiting when a ping is due.
  const quote_pipeline probe = retrying(pipeline_builder("real"), {.max_attempts = 1}, 20ms);
  for (int ticks = 0; ticks < 1000 && relay.closed.count() == 0; ++ticks) {
    if (ticks % 250 == 0) (void)get(probe);
    std::this_thread::sleep_for(20ms);
  }
  ASSERT_GE(relay.closed.count(), 1);
  EXPECT_TRUE(get(thrice).ok());
}

// A server with default settings hangs up at the fourth ping for which it has sent no reply to any call.
TEST(grpc_channel, does_not_ping_a_slow_server_into_hanging_up) {
  scripted_quotes service;
  service.script = {ending(grpc::OK), [](grpc::ServerContext&) {
                      std::this_thread::sleep_for(2500ms);
                      return grpc::Status::OK;
                    }};
  const loopback_server server(service);
  const std::shared_ptr stub = server.connect(grpc_channel_arguments(2s, 1s));
  const quote_pipeline plain = pipeline_builder("real").retry({.max_attempts = 1}).timeout(1h).build();
  const grpc_call call(stub, &Quotes::Stub::Get, acme());
  (void)plain.call(call);
  std::this_thread::sleep_for(2500ms);
  EXPECT_THAT(plain.call(call).status.error_message(), ::testing::Not(::testing::HasSubstr("pings")));
}

}  // namespace
}  // namespace seawall::test
