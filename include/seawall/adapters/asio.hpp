// Async calls on Asio, with any completion token that has an executor. Attempts, timers and the completion
// all run on that executor, which must be a strand if several threads run it. No thread is started.
// CMake target: seawall::asio, or seawall::boost_asio, which defines SEAWALL_BOOST_ASIO.
//
//     auto get = [&](seawall::context&) -> asio::awaitable<quote> { co_return co_await client.get("ACME"); };
//     seawall::outcome<quote> result = co_await seawall::async_try_call(quotes, get, asio::use_awaitable);
//
// A deadline or a stop token cancels what the attempt is awaiting. Terminal cancellation of the token's slot
// cancels the call.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "seawall/adapters/asio/asio_call.hpp"
#include "seawall/seawall.hpp"

namespace seawall {
namespace detail::inline SEAWALL_DETAIL_ASIO {

template <class R>
struct as_outcome {
  using signature = void(outcome<R>);

  template <class Handler>
  static void complete(Handler handler, outcome<R>&& result) {
    std::move(handler)(std::move(result));
  }
};

/// Asio's convention for what may throw.
template <class R>
struct as_value {
  static_assert(std::is_default_constructible_v<R>,
                "seawall: async_call needs a default constructible result, as Asio does; use async_try_call");
  using signature = void(std::exception_ptr, R);

  template <class Handler>
  static void complete(Handler handler, outcome<R>&& result) {
    if (result.has_value()) return (void)std::move(handler)(std::exception_ptr(), std::move(result).value());
    std::move(handler)(exception_from([&] { (void)result.value(); }), R());
  }
};

template <>
struct as_value<void> {
  using signature = void(std::exception_ptr);

  template <class Handler>
  static void complete(Handler handler, outcome<void>&& result) {
    std::move(handler)(exception_from([&] { result.value(); }));
  }
};

template <class Pipeline, class F>
using asio_result = typename pipeline_traits<Pipeline>::template result<
    typename asio_operation<result_of<std::decay_t<F>>>::value>;

template <class R, class Form>
struct initiation {
  template <class Handler, class F>
  void operator()(Handler&& handler, planned_pipeline target, const call_options& options,
                  F operation) const {
    using stored = std::decay_t<Handler>;
    using executor = net::associated_executor_t<stored>;
    constexpr bool has_executor = !std::is_same_v<executor, net::system_executor> &&
                                  std::is_convertible_v<executor, net::any_io_executor>;
    static_assert(has_executor,
                  "seawall: the completion token names no executor to run the call on; pass "
                  "asio::bind_executor(executor, token)");
    if constexpr (has_executor) {
      using call = asio_call<R, F, stored, Form>;
      call::initiate(std::make_shared<call>(std::move(target), options, std::move(operation),
                                            std::forward<Handler>(handler)));
    }
  }
};

template <template <class> class Form, class Pipeline, class F, class Token>
using asio_return = decltype(net::async_initiate<Token, typename Form<asio_result<Pipeline, F>>::signature>(
    initiation<asio_result<Pipeline, F>, Form<asio_result<Pipeline, F>>>(), std::declval<Token&>(),
    std::declval<planned_pipeline>(), std::declval<const call_options&>(), std::declval<std::decay_t<F>>()));

/// `Options` is the type that the caller's options were forwarded with.
template <template <class> class Form, class Options, class Token, class Pipeline, class F>
asio_return<Form, Pipeline, F, Token> initiate(const Pipeline& policies, F&& operation,
                                               const call_options& options, Token& token) {
  using stored = std::decay_t<F>;
  using result = asio_result<Pipeline, F>;
  using returned = asio_return<Form, Pipeline, F, Token>;
  // A deferred operation, which takes a token in its turn, can be awaited too.
  if constexpr (awaitable<returned> || std::is_invocable_v<returned, net::use_awaitable_t<>>) {
    refuse_if_miscompiled<F>();
    refuse_if_miscompiled<Options>();
  }
  return net::async_initiate<Token, typename Form<result>::signature>(
      initiation<result, Form<result>>(), token,
      plan_async_call<result, stored, asio_operation<result_of<stored>>::blocks>(policies), options,
      stored(std::forward<F>(operation)));
}

}  // namespace detail::inline SEAWALL_DETAIL_ASIO

inline namespace SEAWALL_DETAIL_ASIO {

// The result types are Asio's own. They are spelled out so that `decltype` does not instantiate the call.

/// Completes with `(outcome<T>)`. The operation, which is copied, returns `asio::awaitable<T>`; or with a
/// thread pool in the pipeline, it blocks and returns `T`.
template <some_pipeline Pipeline, operation F, class Token>
detail::asio_return<detail::as_outcome, Pipeline, F, Token> async_try_call(const Pipeline& policies,
                                                                           F&& operation, Token&& token) {
  return detail::initiate<detail::as_outcome, int, Token>(policies, std::forward<F>(operation), {}, token);
}

template <some_pipeline Pipeline, operation F, detail::options_argument Options = call_options, class Token>
detail::asio_return<detail::as_outcome, Pipeline, F, Token> async_try_call(const Pipeline& policies,
                                                                           F&& operation, Options&& options,
                                                                           Token&& token) {
  return detail::initiate<detail::as_outcome, Options, Token>(policies, std::forward<F>(operation), options,
                                                              token);
}

/// Completes with `(std::exception_ptr, T)`: awaited, it returns or throws as `pipeline::call` does.
template <some_pipeline Pipeline, operation F, class Token>
detail::asio_return<detail::as_value, Pipeline, F, Token> async_call(const Pipeline& policies, F&& operation,
                                                                     Token&& token) {
  return detail::initiate<detail::as_value, int, Token>(policies, std::forward<F>(operation), {}, token);
}

template <some_pipeline Pipeline, operation F, detail::options_argument Options = call_options, class Token>
detail::asio_return<detail::as_value, Pipeline, F, Token> async_call(const Pipeline& policies, F&& operation,
                                                                     Options&& options, Token&& token) {
  return detail::initiate<detail::as_value, Options, Token>(policies, std::forward<F>(operation), options,
                                                            token);
}

}  // namespace SEAWALL_DETAIL_ASIO
}  // namespace seawall
