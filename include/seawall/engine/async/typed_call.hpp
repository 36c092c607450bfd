// An async driver with room for the result.
#pragma once

#include <utility>

#include "seawall/core/operation.hpp"
#include "seawall/engine/async/async_driver.hpp"

namespace seawall::detail {

template <class R>
struct async_result {
  outcome<R> result = outcome_access::make<R>();
  operation_ref<R> to_hand_off;
};

template <class R>
class typed_call : protected async_result<R>, public async_driver {
 public:
  /// Gives the attempt what `make()` returns or throws.
  template <class Make>
  void set_value(Make&& make) noexcept {
    this->set_error(exception_from([&] { outcome_access::store<R>(call.result, make); }));
  }

  [[nodiscard]] context& ctx() noexcept { return call; }

 protected:
  typed_call(planned_pipeline target, const call_options& options)
      : async_driver(std::move(target), options, outcome_access::record(this->result), &this->to_hand_off) {}

  explicit typed_call(call_machine& from) : async_driver(from, outcome_access::record(this->result)) {}

  ~typed_call() = default;
};

}  // namespace seawall::detail
