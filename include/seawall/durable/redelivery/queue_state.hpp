// What the copies of a redelivery queue share.
#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "seawall/durable/redelivery/claims.hpp"
#include "seawall/durable/redelivery/intake.hpp"
#include "seawall/durable/redelivery/lines.hpp"
#include "seawall/durable/redelivery/rotation.hpp"

namespace seawall::detail::redelivery {

class queue_state : pinned {
 public:
  queue_state(store given_store, const redelivery_options& given)
      : where(std::move(given_store)),
        options(given),
        rule{given.backoff, given.max_attempts, given.max_age},
        limit(given.max_messages) {
    rule.check();
    check_positive("redelivery.lease", options.lease);
    check_at_least("redelivery.max_crashes", options.max_crashes, 1);
    check_not_negative("redelivery.retention", options.retention);
    check_at_least("redelivery.max_messages", options.max_messages, 1);
    check_size("redelivery.name", options.name, 1, 255);
    require_table(where);
  }

  /// Keeps a result that the store did not take, so that its handler need not run again. No pass starts while
  /// one is kept, so there is at most one for each thread.
  void keep(settlement done) {
    const std::lock_guard lock(mutex_);
    kept_.push_back(std::make_shared<const settlement>(std::move(done)));
  }

  /// Workers do not wait for each other here, or each would add a hung store's timeout to the next one's.
  void settle_kept(const store& callers_store) {
    std::unique_lock lock(mutex_);
    while (!kept_.empty()) {
      const std::shared_ptr<const settlement> done = kept_.back();
      lock.unlock();
      transact(callers_store, [&](sql_session& sql) { settle(sql, options.name, *done); });
      lock.lock();
      std::erase(kept_, done);
    }
  }

  const store where;
  const redelivery_options options;
  const redelivery_rule rule;
  size_limit limit;
  waiting_lines lines;
  rotation turns;
  atomic<bool> met_cancellation{false};  ///< since a pass last started

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const settlement>> kept_;
};

}  // namespace seawall::detail::redelivery
