// Makes a call with the async driver, for tests that are written as if it blocked.
#pragma once

#include <cstdlib>
#include <exception>
#include <optional>
#include <utility>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"

namespace seawall::test {

/// Plays both the event loop and the client. Each attempt is left pending; `act_out(context&)` then spends
/// its time on the clock, outside the driver, and what it returns or throws completes the attempt.
template <class R, class Pipeline, class ActOut>
outcome<R> through_callbacks(const Pipeline& policies, manual_clock& clock, const ActOut& act_out,
                             const call_options* options) {
  std::optional<outcome<R>> result;
  std::optional<std::pair<context*, completion<R>>> pending;
  start_call<R>(
      policies, [&](context& ctx, completion<R> done) { pending.emplace(&ctx, std::move(done)); },
      [&](outcome<R> ended) { result.emplace(std::move(ended)); },
      options == nullptr ? call_options{} : *options);

  while (!result) {
    if (const auto attempt = std::exchange(pending, std::nullopt)) {
      std::optional<R> value;
      const std::exception_ptr error =
          detail::exception_from([&] { value.emplace(act_out(*attempt->first)); });
      // The moved-from value is gone before the pipeline goes on, as a returned one would be.
      error ? attempt->second.fail(error) : attempt->second(*std::exchange(value, std::nullopt));
    } else if (!clock.step()) {
      std::abort();  // the call waits for something that cannot come
    }
  }
  // An enclosing call, cancelled along with this one, tells its attempt in a task that is still to run.
  clock.advance(duration::zero());
  return std::move(*result);
}

}  // namespace seawall::test
