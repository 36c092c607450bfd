// How a failed outcome is thrown.
#pragma once

#include "seawall/core/outcome.hpp"

namespace seawall::detail {

struct with_nested_cause : rejected_error, std::nested_exception {
  explicit with_nested_cause(const rejected_error& error) : rejected_error(error) {}
};

SEAWALL_COLD_SOURCE void call_record::raise_failure() const {
  if (!is_rejection()) std::rethrow_exception(exception);
  rejected_error error({code, retry_after}, maybe_applied, exception);
  rejected_access::judged(error) = passed_on();
  if (!exception) raise(error);
  // std::nested_exception takes its cause only from inside a handler.
  try_or_handle([&] { std::rethrow_exception(exception); }, [&] { raise(with_nested_cause(error)); });
  std::terminate();  // not reached
}

}  // namespace seawall::detail
