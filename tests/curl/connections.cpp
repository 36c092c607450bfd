// Which connections are kept, and which are dropped.

#include <deque>

#include "fixture.hpp"

namespace seawall::test {
namespace {

TEST_F(curl, reuses_connections_for_what_may_be_repeated) {
  server.start({reply_with(200)});
  web.call(api, get());
  curl_client(web).call(api, post(), {.idempotency_key = "k"});
  web.call(api, post());
  web.call(api, get());
  const curl_client forgetful(direct({.max_idle = 0}));
  forgetful.call(api, get());
  forgetful.call(api, get());
  std::vector<int> connections;
  for (const seen_request& seen : server.requests()) connections.push_back(seen.connection);
  EXPECT_THAT(connections, ::testing::ElementsAre(1, 1, 2, 1, 3, 4));
}

TEST_F(curl, serves_many_threads_at_once) {
  server.start({reply_with(200, "price")});
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = in_thread([&] {
      for (int i = 0; i < 25; ++i) EXPECT_EQ(web.call(api, get()).body, "price");
    });
  }
  callers.clear();
  EXPECT_EQ(server.received.count(), 100);
  EXPECT_LE(server.opened.count(), 4);
}

TEST_F(curl, keeps_a_connection_to_each_of_many_hosts_up_to_its_limit) {
  const auto connections_for = [&](int hosts, const curl_client& client) {
    std::deque<raw_server> servers(static_cast<std::size_t>(hosts));
    for (raw_server& host : servers) host.start({reply_with(200)});
    for (const char* path : {"a", "b/c", "?d"}) {
      for (const raw_server& host : servers) EXPECT_TRUE(client.call(api, {.url = host.url() + path}).ok());
    }
    int opened = 0;
    for (const raw_server& host : servers) opened += host.opened.count();
    return opened;
  };
  EXPECT_EQ(connections_for(5, web), 5);
  EXPECT_EQ(connections_for(40, curl_client(direct())), 40);
  EXPECT_EQ(connections_for(8, curl_client(direct({.max_idle = 1}))), 8);
  EXPECT_EQ(connections_for(9, curl_client(direct({.max_idle = 1}))), 27);
}

TEST_F(curl, keeps_no_more_connections_to_one_host_than_max_idle) {
  server.start({reply_with(200)});
  const curl_client small(direct({.max_idle = 2}));
  std::function<void(int)> nest = [&](int depth) {
    if (depth > 0) small.call(api, {.url = server.url(), .configure = [&](CURL*) { nest(depth - 1); }});
  };
  nest(3);
  EXPECT_EQ(server.opened.count(), 3);
  nest(3);
  EXPECT_EQ(server.opened.count(), 4);
}

TEST_F(curl, keeps_a_connection_that_has_answered_since_the_failed_attempt_began) {
  server.start({reply_with(200), hang_up, reply_with(200)});
  const auto meanwhile = [&](CURL*) { web.call(api, get()); };
  EXPECT_FALSE(web.call(api, {.method = "POST", .url = server.url(), .configure = meanwhile}).ok());
  web.call(api, get());
  EXPECT_EQ(server.requests().back().connection, 1);
}

TEST_F(curl, keeps_its_connection_through_an_error_status_and_a_callers_mistake) {
  server.start({reply_with(503)});
  web.call(api, get());
  web.call(api, {.url = server.url() + "a b"});
  web.call(api, get());
  EXPECT_EQ(server.opened.count(), 1);
}

}  // namespace
}  // namespace seawall::test
