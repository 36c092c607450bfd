// Each macro switches on one mistake. With none of them, this is the correct use, and compiles.

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "seawall/seawall.hpp"

namespace misuse {

// Every mistake is made in a deep stack, which must not repeat the error for each of its layers.
auto stack() {
  return seawall::pipeline_builder("misuse").timeout(std::chrono::seconds(1)).retry().circuit_breaker();
}

int number() {
  return 1;
}

void fallbacks() {
#if defined(FALLBACK_VALUE)
  stack().fallback(std::string("text")).build().call(number);
#elif defined(FALLBACK_RESULT)
  stack().fallback([] { return std::string("text"); }).build().call(number);
#elif defined(FALLBACK_PARAMETER)
  stack().fallback([](int) { return false; }).build().call([] { return true; });
#elif defined(FALLBACK_DANGLES)
  stack().fallback(number).build().call([]() -> const int& { throw 0; });
#elif defined(INJECTED_RESULT)
  stack().with(seawall::fault_injector({}, std::string("text"))).build().call(number);
#elif defined(FALLBACK_ERASED)
  const seawall::any_pipeline<std::string> erased = stack().fallback(number).build();
#else
  stack().fallback(number).build().call(number);
#endif
}

void classifiers() {
  [[maybe_unused]] const auto for_numbers = [](const int&) { return seawall::verdict::success(); };
#if defined(CLASSIFIER_PARAMETER)
  stack().classify(for_numbers).build().call([] { return std::string("text"); });
#elif defined(CLASSIFIER_VOID)
  stack().classify(for_numbers).build().call([] {});
#elif defined(CLASSIFIER_RESULT)
  stack().classify([](const int&) { return true; }).build().call(number);
#else
  stack().classify(for_numbers).build().call(number);
#endif
}

void results() {
#if defined(IMMOVABLE_RESULT)
  static_cast<void>(stack().build().try_call([] { return std::mutex(); }));
#elif defined(IMMOVABLE_RESULT_CALLED)
  static_cast<void>(stack().build().call([] { return std::mutex(); }));
#else
  stack().build().call([] { return std::make_unique<std::mutex>(); });
#endif
}

void pools() {
#if defined(MOVE_ONLY_OPERATION)
  stack().thread_pool().build().call([held = std::make_unique<int>()] { return *held; });
#elif defined(SUBMIT_WITHOUT_POOL)
  stack().build().submit(number);
#elif defined(KEYS_INSIDE_RETRY)
  static_cast<void>(stack().idempotency_keys());
#elif defined(HEDGE_WITHOUT_POOL)
  stack().hedge().build().call(number);
#elif defined(HEDGE_INSIDE_POOL)
  stack().thread_pool().hedge().build().call(number);
#else
  stack().hedge().thread_pool().build().submit(number);
#endif
}

#ifdef FINAL_STRATEGY
struct strategy final {
  static seawall::decision before(const seawall::context&);
};
#else
struct strategy {
  struct per_call {};
#if defined(BEFORE_WITHOUT_PER_CALL)
  static seawall::decision before(const seawall::context&);
#elif defined(BEFORE_RETURNS_BOOL)
  static bool before(per_call&, const seawall::context&);
#elif defined(AFTER_OTHER_RESULT)
  static seawall::decision after(per_call&, const seawall::context&, seawall::outcome<long>&);
#elif defined(AFTER_COPIES_PER_CALL)
  seawall::decision after(per_call, const seawall::context&, seawall::outcome<int>&) const;
#elif defined(AFTER_COPIES_RESULT)
  seawall::decision after(per_call&, const seawall::context&, seawall::outcome<int>) noexcept;
#elif defined(AFTER_TEMPLATE)
  template <class R>
  static seawall::decision after(per_call&, seawall::outcome<R>&);
#elif defined(DEADLINE_AS_DURATION)
  static seawall::duration deadline(per_call&, const seawall::context&);
#elif defined(MISSPELT_MEMBER)
  static seawall::decision befor(per_call&, const seawall::context&);
#else
  template <class R>
  static seawall::decision after(per_call&, const seawall::context&, seawall::outcome<R>&);
#endif
};
#endif

struct gate {
  static seawall::admission<int> acquire(const seawall::context&);
#if defined(COMPLETE_WITHOUT_VERDICT)
  static void complete(int, const seawall::context&);
#else
  static void complete(int, seawall::verdict, const seawall::context&);
#endif
};

void own_policies() {
  stack().with(std::make_shared<strategy>()).with(gate()).build().call(number);
}

void arguments() {
#if defined(TIMEOUT_WITHOUT_UNIT)
  stack().timeout(300).build().call(number);
#elif defined(CONTEXT_BY_VALUE)
  stack().build().call([](seawall::context ctx) { return ctx.attempt(); });
#else
  stack().build().call([](seawall::context& ctx) { return ctx.attempt(); });
#endif
}

void caches() {
#if defined(CACHED_TYPE)
  stack().cache<long>().build().call(number);
#else
  stack().cache<int>().build().call(number);
#endif
}

}  // namespace misuse
