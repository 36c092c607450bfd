// Who is told of what. An alert's subject is a customer and a symbol, and its id adds the feed's tick:
// "ann/ACME@7". So a price that is read twice gives the same id, and a newer price supersedes an older one.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

namespace stock_alerts {

using namespace std::chrono_literals;

/// The prices that moved at one tick, in cents.
struct prices {
  int tick = 0;
  std::map<std::string, int> cents;
};

/// Stands for the symbol in a notice that the feed is down.
inline constexpr const char* feed_notice = "feed";

inline std::vector<std::string> watchers_of(const std::string& symbol) {
  if (symbol == "OLDCO") return {"gone"};  // who has closed their mailbox and their number
  return {"ann", "bob", "cy", "dee"};
}

inline std::string alert_id(const std::string& customer, const std::string& symbol, int tick) {
  return customer + '/' + symbol + '@' + std::to_string(tick);
}

inline std::string customer_of(const std::string& id) {
  return id.substr(0, id.find('/'));
}

inline std::string subject_of(const std::string& id) {
  return id.substr(0, id.find('@'));
}

inline int tick_of(const std::string& id) {
  return std::stoi(id.substr(id.find('@') + 1));
}

}  // namespace stock_alerts
