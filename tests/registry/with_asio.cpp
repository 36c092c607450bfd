// A handle under the Asio adapter.

#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/use_awaitable.hpp>

#include "registry/fixture.hpp"
#include "seawall/adapters/asio.hpp"

namespace seawall::test {
namespace {

TEST(with_asio, a_call_finishes_on_what_it_started_with_and_the_next_follows_the_reload) {
  const auto tries = [](int count) {
    return only({retry_options{.max_attempts = count, .backoff = constant(0s)}});
  };
  const registry pipelines(tries(4));
  const configured_pipeline<> policies = pipelines.get("test");
  const auto reloading_operation = [&](context& ctx) -> asio::awaitable<reply> {
    pipelines.reload(tries(2));
    co_return failing(ctx);
  };
  std::vector<int> made;
  const auto caller = [&]() -> asio::awaitable<void> {
    for (int call = 0; call < 2; ++call) {
      const outcome<reply> result =
          co_await async_try_call(policies, reloading_operation, asio::use_awaitable);
      made.push_back(result.attempts());
    }
  };
  asio::io_context loop;
  asio::co_spawn(loop, caller(), asio::detached);
  loop.run();
  EXPECT_EQ(made, (std::vector{4, 2}));
}

}  // namespace
}  // namespace seawall::test
