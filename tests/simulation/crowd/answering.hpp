// The policies that answer a call in the operation's place: cache, fallback and fault injector.
#pragma once

#include "simulation/crowd/subject.hpp"

namespace simulation::crowd {

class cache_subject final : public subject {
 public:
  cache_subject(record& all, dice& draw)
      : subject(all, "cache"),
        options{.max_entries = noted("max_entries", draw.one_of({1, 2, 8, 8})),
                .ttl = noted("ttl", draw.ticks(0, 12)),
                .stale_for = noted("stale_for", draw.one_of({0, 10, 1000}) * tick)},
        policy(options, all.clock) {
    mount(policy);
  }

  void meddle(dice& draw) override {
    const std::string_view key = keys[draw.below(keys.size())];
    key.empty() ? policy.clear() : policy.invalidate(key);
    invalidations_.emplace_back(all().stamp(), key);
  }

  [[nodiscard]] int values_kept() const override { return policy.snapshot().values; }

  void check(const pass& through) override {
    require(through.inner.size() <= 1, "a call loads once", through);
    if (!is_cached(through)) {
      return require(!through.inner.empty() && through.gave.same_as(through.inner[0]->gave),
                     "a write, or a call without a key, goes past the cache", through);
    }
    const bool loaded = !through.inner.empty();
    if (loaded && !through.inner[0]->gave.judgement().is_failure()) {
      require(through.gave.same_as(through.inner[0]->gave), "a loader gets what it loaded", through);
    } else if (through.gave.ok() && !through.gave.from_fallback) {
      check_served(through);
    }
    if (options.max_entries >= std::ssize(keys)) check_with_room(through);
  }

  void check_at_rest() override {
    const seawall::cache_snapshot seen = policy.snapshot();
    all().require(seen.loads == 0 && seen.values <= options.max_entries,
                  "a cache keeps its bound, and no load");
  }

  const seawall::cache_options options;
  const seawall::cache<answer> policy;

 private:
  static bool is_cached(const pass& through) {
    return through.of->options.idempotent && !through.of->options.cache_key.empty();
  }

  static bool is_good(const pass& load) { return load.gave.ok() && !load.gave.from_fallback; }

  static bool is_denial(const pass& load) {
    return load.gave.judged == verdict_kind::ignored && load.gave.judgement().is_final_answer();
  }

  /// Whether the key of `load` was invalidated after it began, and before `until`.
  [[nodiscard]] bool is_void(const pass& load, moment until) const {
    for (const auto& [when, key] : invalidations_) {
      if (load.began < when && when < until && (key.empty() || key == load.of->options.cache_key))
        return true;
    }
    return false;
  }

  template <class Match>
  [[nodiscard]] bool has_load_for(const pass& through, Match match) const {
    return count_inside([&](const pass& load) {
             return is_cached(load) && load.of->options.cache_key == through.of->options.cache_key &&
                    match(load);
           }) != 0;
  }

  void check_served(const pass& through) {
    const auto is_its_source = [&](const pass& load) {
      if (!is_good(load) || load.gave.value != through.gave.value || through.ended < load.ended) return false;
      const duration age = through.ended.at - load.ended.at;
      if (through.gave.stale) {
        const auto denies_it = [&](const pass& later) {
          return is_denial(later) && load.ended < later.began && later.ended < through.ended &&
                 options.max_entries >= std::ssize(keys);
        };
        return !is_void(load, through.ended) && !has_load_for(through, denies_it) && age >= options.ttl &&
               age < options.ttl + options.stale_for;
      }
      return !is_void(load, through.began) && (age < options.ttl || through.began < load.ended);
    };
    require(through.gave.from_cache && has_load_for(through, is_its_source),
            "a cache serves a good value of the same key, marked stale if it has expired", through);
  }

  // With room for every key, nothing is evicted.
  void check_with_room(const pass& through) {
    const auto is_kept = [&](const pass& load, moment when, duration life) {
      const auto denies_it = [&](const pass& later) {
        return is_denial(later) && load.ended < later.ended && later.ended < when;
      };
      return is_good(load) && load.ended < when && !is_void(load, when) && when.at - load.ended.at < life &&
             !has_load_for(through, denies_it);
    };
    if (!through.inner.empty()) {
      const moment start = through.inner[0]->began;
      require(!has_load_for(through, [&](const pass& load) { return is_kept(load, start, options.ttl); }),
              "a fresh value is not loaded again", through);
      require(!has_load_for(through,
                            [&](const pass& load) { return load.runs_at(start) && !is_void(load, start); }),
              "concurrent calls share one load", through);
    }
    if (through.gave.judgement().is_failure() && !through.cancelled) {
      const duration life = options.ttl + options.stale_for;
      require(!has_load_for(through, [&](const pass& load) { return is_kept(load, through.ended, life); }),
              "the last good value answers a failure", through);
    }
  }

  std::vector<std::pair<moment, std::string_view>> invalidations_;
};

class fallback_subject final : public subject {
 public:
  fallback_subject(record& all, dice& /*draw*/) : subject(all, "fallback") { mount(policy); }

  void check(const pass& through) override {
    const result& inside = through.inner.at(0)->gave;
    if (!inside.judgement().is_failure()) {
      require(through.gave.same_as(inside), "a fallback answers only failures", through);
    } else if (!through.cancelled) {
      require(through.gave.value == fallback_value && through.gave.from_fallback && !through.gave.from_cache,
              "a fallback answers a failure", through);
    }
  }

  const seawall::fallback<answer> policy{answer{fallback_value, verdict::success()}};
};

class fault_subject final : public subject {
 public:
  fault_subject(record& all, dice& draw)
      : subject(all, "faults"),
        options{.error_rate = noted("error_percent", draw.one_of({0, 10, 50})) / 100.0,
                .result_rate = noted("result_percent", draw.one_of({0, 10, 50})) / 100.0,
                .latency_rate = noted("latency_percent", draw.one_of({0, 30, 100})) / 100.0,
                .latency = noted("latency", draw.ticks(1, 15)),
                .seed = draw.below(1000),
                .enabled = noted("enabled", draw.chance(60))} {
    mount(policy);
  }

  [[nodiscard]] duration gauge() const override { return duration(policy.snapshot().enabled ? 1 : 0); }

  void meddle(dice& draw) override { draw.chance(50) ? policy.enable() : policy.disable(); }

  void check(const pass& through) override {
    const bool enabled = through.reading != duration::zero();
    const duration waited =
        (through.inner.empty() ? through.ended : through.inner[0]->began).at - through.began.at;
    if (!through.inner.empty()) {
      check_gate(through, {});
      require(waited == duration::zero() || (enabled && waited == options.latency),
              "a call waits for the latency, or not at all", through);
    } else if (through.could_start()) {
      require(enabled && waited <= options.latency, "an injector that is switched off does nothing", through);
      require(
          through.gave.attempts == through.attempts_before + 1 && through.gave.maybe_applied &&
              (through.cancelled || through.gave.is_dependencys_failure() || through.ends_near_deadline()),
          "an injected fault is a failed attempt", through);
    }
  }

  const seawall::fault_options options;
  const seawall::fault_injector<answer> policy{options, answer{injected_value, verdict::transient()}};
};

}  // namespace simulation::crowd
