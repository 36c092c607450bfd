// A fence for each named resource, kept in the database that the writes go to.
//
//     const seawall::fence_table fences(store);
//     exec(db, "BEGIN IMMEDIATE");
//     const bool written = fences.write(seawall::in_transaction(db), "report", held.token, [&] { ... });
//     exec(db, "COMMIT");
//
// Thread-safe. A fault throws `store_error`, and a bad argument `std::invalid_argument`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "seawall/detail/function.hpp"
#include "seawall/durable/store.hpp"
#include "seawall/fence.hpp"

namespace seawall {

class fence_table {
 public:
  static constexpr std::size_t max_resource_bytes = 255;

  /// Creates its table if need be, so make it outside any transaction.
  explicit fence_table(store where);

  /// The same table, for a caller who waits for the store, and for other writers, only until `limit`.
  [[nodiscard]] fence_table within(wait_limit limit) const {
    fence_table limited = *this;
    limited.store_ = detail::store_access::within(store_, std::move(limit));
    return limited;
  }

  /// Runs `change` unless `resource` has seen a higher token, and returns whether it did. `change` writes on
  /// the connection of `open`. Other writers to the resource wait until that transaction ends, and the token
  /// counts as seen only if it commits. If `change` throws, its writes and the token are undone.
  template <std::invocable F>
  [[nodiscard]] bool write(const open_transaction& open, std::string_view resource, fencing_token token,
                           F&& change) const {
    return write_if_admitted(open, resource, token, [&] { change(); });
  }

  /// Zero before the first committed write.
  [[nodiscard]] std::uint64_t highest(std::string_view resource) const;

 private:
  bool write_if_admitted(const open_transaction& open, std::string_view resource, fencing_token token,
                         const shared_function<void()>& change) const;

  store store_;
};

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/durable/fence_table.ipp"
#endif
