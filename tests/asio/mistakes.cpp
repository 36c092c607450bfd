// Each macro switches on one mistake.

#include <boost/asio/deferred.hpp>
#include <memory>

#include "seawall/adapters/asio.hpp"

namespace net = boost::asio;

net::awaitable<int> fetch();

net::awaitable<void> misuse(const seawall::any_pipeline<int>& policies, std::shared_ptr<int> owned) {
#if defined(NO_EXECUTOR)
  seawall::async_try_call(policies, &fetch, [](seawall::outcome<int>) {});
#elif defined(TEMPORARY_LAMBDA)
  co_await seawall::async_call(policies, [owned] { return fetch(); }, net::use_awaitable);
#elif defined(TEMPORARY_DEFERRED)
  (void)co_await seawall::async_try_call(policies, [owned] { return fetch(); }, net::deferred);
#endif
  co_return;
}
