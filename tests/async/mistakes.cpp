// Each macro switches on one mistake. With none of them, this is the correct use, and compiles.

#include <coroutine>
#include <memory>

#include "seawall/seawall.hpp"
#include "task.hpp"

namespace misuse {

using seawall::test::task;

task<> temporaries(seawall::pipeline<> policies, std::shared_ptr<int> owned) {
  const auto named = [owned] { return std::suspend_never(); };
#if defined(TEMPORARY_LAMBDA)
  co_await seawall::co_call(policies, [owned] { return std::suspend_never(); });
#elif defined(TEMPORARY_OPTIONS)
  co_await seawall::co_call(policies, named, {.idempotency_key = "key"});
#else
  const seawall::call_options options{.idempotency_key = "key"};
  co_await seawall::co_call(policies, named, options);
#endif
}

task<> pools([[maybe_unused]] seawall::pipeline<> plain,
             [[maybe_unused]] seawall::pipeline<seawall::thread_pool> pooled) {
#if defined(BLOCKING_WITHOUT_POOL)
  co_await seawall::co_call(plain, [] {});
#elif defined(ASYNC_WITH_POOL)
  seawall::start_call<void>(pooled, [](seawall::context&, seawall::completion<void>) {}, [](auto) {});
#endif
  co_await seawall::co_call(pooled, [] {});
}

#if defined(AWAITED_VALUE_DANGLES)
task<int> number();

task<> erased(seawall::any_pipeline<const int&> policies) {
  co_await seawall::co_call(policies, &number);
}
#endif

}  // namespace misuse
