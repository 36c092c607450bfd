// Per-key tables, often too small for the keys: each key has a policy to itself, and eviction lets no call
// past one that would have held it back.
#pragma once

#include "simulation/crowd/subject.hpp"

namespace simulation::crowd {

class any_keyed_subject : public subject {
 protected:
  any_keyed_subject(record& all, dice& draw, const char* name)
      : subject(all, name), table{.max_keys = noted("max_keys", draw.one_of({1, 2, 4, 4}))} {}

  /// Returns whether the key's own policy refused the call, with `code`.
  bool check_entry(const pass& through, errc code) {
    check_gate(through, {code, errc::table_full, errc::key_too_long});
    if (!through.inner.empty()) {
      require(through.of->options.key.size() <= 1024, "a key that is too long is refused", through);
      return false;
    }
    require(through.gave.code != errc::table_full || table.max_keys < std::ssize(keys),
            "a table with room refuses no key", through);
    return through.gave.code == code;
  }

  /// How many of the passes let in with the same key `match`.
  template <class Match>
  [[nodiscard]] int count_alike(const pass& through, Match match) const {
    return count_inside(
        [&](const pass& other) { return other.of->options.key == through.of->options.key && match(other); });
  }

  /// After a long rest nothing holds calls back, so only a pin that was never released can keep a key in.
  template <class Policy>
  void check_no_pin_left(const Policy& policy) {
    all().clock->advance(1000 * tick);
    std::vector<decltype(policy.at(""))> newcomers;
    for (int key = 0; key != table.max_keys; ++key) {
      newcomers.push_back(policy.at(std::to_string(key)));
      all().require(newcomers.back().has_value(), "every entry is released");
    }
    all().require(policy.snapshot().keys == table.max_keys, "a table keeps its bound");
  }

  const seawall::per_key_options table;
};

class keyed_bulkhead_subject final : public any_keyed_subject {
 public:
  keyed_bulkhead_subject(record& all, dice& draw)
      : any_keyed_subject(all, draw, "per_key<bulkhead>"),
        options{.max_concurrent = noted("max_concurrent", draw.between(1, 3)),
                .max_queued = noted("max_queued", draw.between(0, 2)),
                .max_wait = noted("max_wait", draw.ticks(1, 10))},
        policy(options, table, all.clock) {
    mount(policy);
  }

  void check(const pass& through) override {
    const auto inside_at = [&](moment when) {
      return count_alike(through, [&](const pass& other) { return other.runs_at(when); });
    };
    if (check_entry(through, errc::bulkhead_full) && options.max_queued == 0) {
      require(inside_at(through.began) == options.max_concurrent, "other keys take none of its permits",
              through);
    }
    if (through.inner.empty()) return;
    require(inside_at(through.inner[0]->began) < options.max_concurrent, "a key keeps its limit", through);
  }

  void check_at_rest() override { check_no_pin_left(policy); }

  const seawall::bulkhead_options options;
  const seawall::per_key<seawall::bulkhead> policy;
};

class keyed_breaker_subject final : public any_keyed_subject {
 public:
  keyed_breaker_subject(record& all, dice& draw)
      : any_keyed_subject(all, draw, "per_key<circuit_breaker>"),
        trip(noted("trip", draw.between(1, 3))),
        open_for(noted("open_for", draw.ticks(1, 20))),
        policy({.trip = seawall::consecutive_failures{trip}, .open_for = open_for}, table, all.clock) {
    mount(policy);
  }

  void check(const pass& through) override {
    const auto has_failed = [&](const pass& other) {
      return other.ended < through.began && other.gave.is_dependencys_failure();
    };
    if (check_entry(through, errc::circuit_open)) {
      require(count_alike(through, has_failed) >= trip, "other keys' failures do not open its breaker",
              through);
    }
    const auto has_just_opened_it = [&](const pass& other) {
      return std::any_of(other.of->events.begin(), other.of->events.end(), [&](const heard& happened) {
        return happened.kind == event_kind::circuit_changed && happened.to == circuit_state::open &&
               happened.slot == slot && happened.when < through.began &&
               through.began.at < happened.when.at + open_for;
      });
    };
    require(through.inner.empty() || count_alike(through, has_just_opened_it) == 0,
            "an open breaker stays in the table", through);
  }

  void check_at_rest() override { check_no_pin_left(policy); }

  const int trip;
  const duration open_for;
  const seawall::per_key<seawall::circuit_breaker> policy;
};

class keyed_limiter_subject final : public any_keyed_subject {
 public:
  keyed_limiter_subject(record& all, dice& draw)
      : any_keyed_subject(all, draw, "per_key<rate_limiter>"),
        options{.permits = 1,
                .per = noted("per", draw.ticks(1, 8)),
                .burst = noted("burst", draw.between(1, 3)),
                .max_wait = noted("max_wait", draw.one_of({0, 10}) * tick)},
        policy(options, table, all.clock) {
    mount(policy);
  }

  void check(const pass& through) override {
    check_entry(through, errc::rate_limited);
    if (through.inner.empty()) return;
    const duration now = through.inner[0]->began.at;
    for (const int periods : {1, 3}) {
      const auto is_recent = [&](const pass& other) {
        return other.began.at <= now && other.began.at > now - periods * options.per;
      };
      require(count_alike(through, is_recent) < options.burst + periods, "a key keeps its rate", through);
    }
  }

  void check_at_rest() override { check_no_pin_left(policy); }

  const seawall::rate_limit_options options;
  const seawall::per_key<seawall::rate_limiter> policy;
};

}  // namespace simulation::crowd
