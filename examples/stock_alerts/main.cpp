// A price-alert service loses no alert through outages, a spike and kill -9. On SQLite, or with --kafka.
//
// service.hpp is the service. This file puts it through its troubles. Each scene ends when its result has
// been seen, never after a set time.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <set>

#include "world.hpp"

namespace stock_alerts {
namespace {

using ids = std::vector<std::string>;

void check(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(fmt::format("it is not so that {}", claim));
}

/// Gives up after a time that only a fault explains.
void await(const char* claim, const std::function<bool()>& holds) {
  const auto limit = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    check(std::chrono::steady_clock::now() < limit, claim);
    std::this_thread::sleep_for(10ms);
  }
}

class story {
 public:
  explicit story(bool kafka) : home_(kafka) {}
  story(const story&) = delete;
  story& operator=(const story&) = delete;
  ~story() { book_.release(); }

  void tell() {
    start_service();
    a_quiet_day();
    the_feed_goes_down();
    the_mail_server_degrades();
    both_channels_fail();
    if (home_.address.kafka) the_brokers_fail();
    a_spike_and_a_kill();
  }

  /// Ends the service, so that the count is final.
  tally close() {
    service_.reset();
    const tally sum = count();
    fmt::print("\nOf {} accepted alerts, as counted at the receivers:\n", sum.accepted);
    fmt::print("  delivered      {:4}  ({} by SMS)\n", sum.delivered, sum.by_sms);
    fmt::print("  superseded     {:4}\n  dead-lettered  {:4}\n", sum.superseded, sum.dead);
    fmt::print("  duplicated     {:4}\n  lost           {:4}\n", sum.duplicated, sum.lost);
    return sum;
  }

 private:
  void a_quiet_day() {
    say("The market opens");
    move({"OLDCO"});
    const ids alerts = move(usual_);
    await_received(alerts);
    detail(fmt::format("{} alerts arrive, such as \"{}\"", alerts.size(), book_.receipts(alerts[0])[0].text));
    await("the undeliverable alert is a dead letter", [&] { return !queue_->dead_letters().empty(); });
    const seawall::dead_letter letter = queue_->dead_letters()[0];
    detail(fmt::format("{} is a dead letter: {}, {}", letter.message.id, to_string(letter.reason),
                       letter.error));
    check(letter.reason == seawall::dead_reason::permanent, "a closed mailbox is a permanent failure");
  }

  void the_feed_goes_down() {
    say("The feed goes down");
    web_.feed_down = true;
    const ids notices = expected({feed_notice});
    await_received(notices);
    web_.feed_down = false;
    const std::string text = book_.receipts(notices[0])[0].text;
    const std::string last_price = book_.receipts(expected(usual_)[0]).at(0).text;
    detail(fmt::format("customers get the cached prices: \"{}\"", text));
    check(text.starts_with("STALE") && text.find(last_price) != std::string::npos,
          "cached prices are marked stale");
  }

  void the_mail_server_degrades() {
    say("The feed is back, and the mail server degrades");
    mail_.degraded = true;
    const ids alerts = move(usual_);
    await_received(alerts);
    for (const std::string& id : alerts)
      check(book_.receipts(id)[0].by == channel::sms, "SMS stands in for mail");
    detail(fmt::format("{} alerts go by SMS; behind its breaker, the mail server is asked {} times",
                       alerts.size(), mail_.refusals.load()));
  }

  void both_channels_fail() {
    say("The SMS gateway fails too, while prices move three times");
    web_.sms_down = true;
    move(usual_);
    move(usual_);
    const ids newest = move(usual_);
    mail_.degraded = false;
    web_.sms_down = false;
    await_received(newest);
    detail(fmt::format("both recover; {} alerts arrive, and {} older ones are superseded", newest.size(),
                       book_.count({}).superseded));
  }

  void the_brokers_fail() {
    say("All the brokers go down");
    rd_kafka_mock_broker_set_down(home_.brokers, -1);
    const ids alerts = publish(usual_);
    std::this_thread::sleep_for(500ms);
    check(!book_.has_accepted(alerts[0]), "nothing is accepted that no broker has");
    rd_kafka_mock_broker_set_up(home_.brokers, -1);
    await_received(alerts);
    detail(fmt::format("nothing is accepted until they are back; then {} alerts arrive", alerts.size()));
  }

  void a_spike_and_a_kill() {
    std::vector<std::string> market;
    for (int number = 100; number < 200; ++number) market.push_back("S" + std::to_string(number));
    say(fmt::format("A spike: {} symbols move at once", market.size()));
    book_.stall_after(150);
    const ids spike = move(market);
    const ids latest = move({"LATE"});
    await("the spike is under way", [&] { return !book_.stalled().empty(); });
    const std::string in_doubt = book_.stalled();
    detail(fmt::format("{} alerts are queued, and drain at the rate limit", spike.size()));

    say(fmt::format("SIGKILL for process {}, which has sent {} and not yet heard back", service_->id(),
                    in_doubt));
    service_.reset();
    book_.release();
    detail(fmt::format("{} accepted alerts have yet to arrive", count().lost));
    start_service();
    await_received(spike);
    await_received(latest);
    await("the alert in doubt is sent again", [&] { return book_.receipts(in_doubt).size() > 1; });
    await("every alert is accounted for", [&] { return count().lost == 0; });
    detail(fmt::format("they arrive, and {} for a second time", in_doubt));
  }

  void start_service() {
    service_.emplace(service_config{home_.address, web_.url("/prices"), mail_.url(), web_.url("/sms")},
                     book_);
    say(fmt::format("The service starts on {}, as process {}", home_.address.kafka ? "Kafka" : "SQLite",
                    service_->id()));
  }

  /// The alerts that this tick should bring.
  [[nodiscard]] ids expected(const std::vector<std::string>& symbols) const {
    ids alerts;
    for (const std::string& symbol : symbols) {
      for (const std::string& customer : watchers_of(symbol))
        alerts.push_back(alert_id(customer, symbol, tick_));
    }
    return alerts;
  }

  ids publish(const std::vector<std::string>& symbols) {
    prices moved{++tick_, {}};
    int cents = 10'000 + 35 * tick_;
    for (const std::string& symbol : symbols) moved.cents[symbol] = cents += 1210;
    web_.publish(moved);
    return expected(symbols);
  }

  /// Moves prices, and waits until the service has accepted the alerts.
  ids move(const std::vector<std::string>& symbols) {
    ids alerts = publish(symbols);
    for (const std::string& id : alerts)
      await("each alert is accepted", [&] { return book_.has_accepted(id); });
    return alerts;
  }

  void await_received(const ids& alerts) const {
    for (const std::string& id : alerts) {
      await("each alert arrives", [&] { return book_.has_accepted(id) && !book_.receipts(id).empty(); });
    }
  }

  [[nodiscard]] tally count() const {
    std::set<std::string> dead;
    for (const seawall::dead_letter& letter : queue_->dead_letters()) dead.insert(letter.message.id);
    return book_.count(dead);
  }

  void say(const std::string& text) const {
    // Not `/ 1.0s`, which gives a long double: fmt 9 can ignore the precision for a small one.
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began_;
    fmt::print("{:5.1f} s  {}\n", elapsed.count(), text);
    std::fflush(stdout);
  }

  static void detail(const std::string& text) { fmt::print("           {}\n", text); }

  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  const std::vector<std::string> usual_{"ACME", "BOLT", "CRUX"};
  int tick_ = 0;
  ledger book_;
  web_servers web_{book_};
  smtp_server mail_{book_};
  queue_home home_;
  const std::unique_ptr<alert_queue> queue_ = open_queue(home_.address);  // only to read the dead letters
  std::optional<service_process> service_;
};

void run_story(bool kafka) {
  story day(kafka);
  try {
    day.tell();
  } catch (const std::exception&) {
    day.close();
    throw;
  }
  const tally sum = day.close();
  check(sum.lost == 0, "no alert is lost");
  check(sum.dead == 1, "only the undeliverable alert is a dead letter");
  check(sum.superseded > 0, "old prices are superseded");
  fmt::print("All checks passed\n");
}

}  // namespace
}  // namespace stock_alerts

int main(int count, char** words) try {
  const std::vector<std::string> given(words + 1, words + count);
  std::signal(SIGPIPE, SIG_IGN);
  if (given.size() == 6 && given[0] == "--service") {
    stock_alerts::run_service({{given[1] == "kafka", given[2]}, given[3], given[4], given[5]});
  } else if (given.empty() || given == std::vector<std::string>{"--kafka"}) {
    stock_alerts::run_story(!given.empty());
  } else {
    fmt::print(stderr, "Usage: examples/run stock_alerts [--kafka]\n");
    return 2;
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "FAILED: {}\n", error.what());
  return 1;
}
