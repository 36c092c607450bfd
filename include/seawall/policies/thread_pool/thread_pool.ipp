// A pool's life, in each process that uses it.
#pragma once

#include "seawall/detail/lasting.hpp"
#include "seawall/policies/thread_pool/thread_pool.hpp"
#include "seawall/policies/thread_pool/workers.hpp"

namespace seawall::detail {

SEAWALL_COLD work_queue* closed_queue() noexcept {
  static lasting<work_queue> queue;
  queue->close();
  return &*queue;
}

SEAWALL_COLD_SOURCE pool_rule::pool_rule(const thread_pool_options& options) : options_(options) {
  check(options);
  own_workers();
}

SEAWALL_COLD_SOURCE pool_rule::~pool_rule() {
  workers_.destroy();
}

SEAWALL_COLD_SOURCE void pool_rule::reconfigure(const thread_pool_options& options) {
  check(options);
  own_workers().resize(options.threads, options.max_queued, [&] { options_.set(options); });
}

SEAWALL_COLD_SOURCE void pool_rule::stop() {
  stopped_.set(true);
  own_workers().stop();
}

SEAWALL_SOURCE work_queue& pool_rule::queue() const noexcept {
  return *try_or_handle([&] { return &own_workers().queue(); }, closed_queue);
}

SEAWALL_COLD_SOURCE thread_pool_snapshot pool_rule::snapshot() const noexcept {
  const workers* const own = workers_.find();
  if (own == nullptr) return {0, 0, options_.get().threads, options_.get().max_queued};
  const work_queue::load load = own->queue().current_load();
  const int starting = smaller(load.waiting, larger(load.threads - load.running, 0));
  return {load.running + starting, load.waiting - starting, load.threads, load.max_queued};
}

SEAWALL_SOURCE workers& pool_rule::own_workers() const {
  const thread_pool_options size = options_.get();
  return workers_.get(size.threads, size.max_queued, stopped_.get());
}

}  // namespace seawall::detail
