// What the tests of a redelivery queue share.
#pragma once

#include <chrono>
#include <cstddef>
#include <ostream>
#include <string>
#include <vector>

#include "fixture.hpp"

namespace seawall {

inline std::ostream& operator<<(std::ostream& out, const redelivery_snapshot& counts) {
  return out << counts.waiting << " waiting, " << counts.dead << " dead, " << counts.delivered
             << " delivered, " << counts.superseded << " superseded";
}

}  // namespace seawall

namespace durable {

using counts = seawall::redelivery_snapshot;

/// The ids that one pass hands over, each with its attempt: "a1". The handler answers with `answer`.
inline std::vector<std::string> deliver(const seawall::redelivery_queue& queue,
                                        seawall::verdict answer = seawall::verdict::success()) {
  std::vector<std::string> seen;
  const std::size_t count = queue.deliver_due([&](const seawall::message& due) {
    seen.push_back(due.id + std::to_string(due.attempt));
    return answer;
  });
  EXPECT_EQ(count, seen.size());
  return seen;
}

inline std::vector<std::string> fail_due(const seawall::redelivery_queue& queue) {
  return deliver(queue, seawall::verdict::transient());
}

/// Runs `meanwhile` while a handler has the first message, which then ends with `answer`.
template <class Action>
void while_in_flight(const seawall::redelivery_queue& queue, seawall::verdict answer, Action meanwhile) {
  const auto handler = [&](const seawall::message& /*due*/) {
    EXPECT_NO_THROW(meanwhile());
    return answer;
  };
  EXPECT_EQ(queue.deliver_due(handler, 1), 1U);
}

inline seawall::dead_letter only_dead_letter(const seawall::redelivery_queue& queue) {
  const auto letters = queue.dead_letters();
  EXPECT_EQ(letters.size(), 1U);
  return letters.at(0);
}

/// With the ids "0", "1" and so on.
inline std::vector<seawall::message> numbered_messages(std::size_t count) {
  std::vector<seawall::message> batch(count);
  for (std::size_t n = 0; n < count; ++n) batch[n].id = std::to_string(n);
  return batch;
}

}  // namespace durable
