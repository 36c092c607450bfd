// The table behind the cache and the per-key policies, against a map and under racing threads.

#include "seawall/algorithms/key_table.hpp"

#include <map>
#include <string>
#include <vector>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

using text_table = detail::key_table<std::string>;

TEST(key_tables, hold_just_the_keys_that_were_added_and_not_evicted) {
  for (const int capacity : {1, 2, 7, 300}) {
    text_table table(capacity);
    std::map<std::string, text_table::index> model;
    detail::random_stream draws(static_cast<std::uint64_t>(capacity));
    for (int round = 0; round < 3000; ++round) {
      const std::string key = std::to_string(draws.between(0, 3 * std::int64_t{capacity}));
      const text_table::index before = model.contains(key) ? model[key] : text_table::none;
      const auto entry = table.find_or_add(
          key, [&] { return std::string(key); },
          [&](const std::string& old) { return model.erase(old) == 1; });
      ASSERT_EQ(table[entry], key);
      ASSERT_TRUE(before == text_table::none ? model.emplace(key, entry).second : before == entry);
      ASSERT_EQ(table.size(), static_cast<int>(model.size()));
      table.unpin(entry);
    }
    EXPECT_EQ(table.size(), capacity);
  }
}

TEST(key_tables, tell_keys_of_every_length_apart_by_any_one_byte) {
  for (std::size_t length = 0; length < 100; ++length) {
    const std::string key(length, 'k');
    const detail::key_text held(key);
    ASSERT_TRUE(held.equals(key));
    ASSERT_FALSE(held.equals(key + 'k'));
    ASSERT_NE(detail::hash_key(key, 1), detail::hash_key(key + 'k', 1));
    for (std::size_t place = 0; place < length; ++place) {
      std::string other = key;
      other[place] = '\0';
      ASSERT_FALSE(held.equals(other)) << length << " " << place;
      ASSERT_NE(detail::hash_key(key, 1), detail::hash_key(other, 1)) << length << " " << place;
    }
  }
}

TEST(key_tables, a_pinned_entry_keeps_its_key_while_other_threads_evict) {
  text_table table(4);
  std::vector<std::jthread> threads;
  for (std::uint64_t thread = 0; thread < 3; ++thread) {
    threads.push_back(in_thread([&, thread] {
      detail::random_stream draws(thread);
      for (int round = 0; round < 20'000; ++round) {
        const std::string key(20, static_cast<char>('a' + draws.between(0, 5)));
        const auto entry =
            table.find_or_add(key, [&] { return std::string(key); }, [](const std::string&) { return true; });
        if (entry == text_table::none) continue;  // the others' pins moved ahead of the hand
        ASSERT_EQ(table[entry], key);
        const auto again = table.find(key);
        ASSERT_EQ(again, entry);
        table.unpin(again);
        table.unpin(entry);
      }
    }));
  }
  threads.clear();
  for (const char* key : {"w", "x", "y", "z"}) {
    EXPECT_NE(table.find_or_add(
                  key, [] { return std::string(); }, [](const std::string&) { return true; }),
              text_table::none)
        << "a pin was left";
  }
}

TEST(key_tables, a_walk_keeps_no_new_key_out) {
  text_table table(1);
  const auto add = [&](const std::string& key) {
    const auto entry = table.find_or_add(key, [&] { return key; }, [](const std::string&) { return true; });
    if (entry != text_table::none) table.unpin(entry);
    return entry != text_table::none;
  };
  const auto value = [&](text_table::index entry) { return table[entry]; };
  add("a");
  table.for_each(value, [&](const std::string& seen) { EXPECT_TRUE(seen == "a" && add("b")); });
  table.for_key("b", value, [&](const std::string& seen) { EXPECT_TRUE(seen == "b" && add("c")); });
  table.for_key("b", value, [](const std::string& seen) { ADD_FAILURE() << seen; });
  EXPECT_NE(table.find("c"), text_table::none);
}

TEST(per_key_tables, are_not_full_for_a_snapshot_or_a_reconfigure_beside_new_keys) {
  const per_key<circuit_breaker> hosts({}, {.max_keys = 1});
  const std::jthread watcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_EQ(hosts.snapshot().holding_back, 0);
      hosts.reconfigure({});
    }
  });
  for (int key = 0; key < 20'000; ++key) ASSERT_TRUE(hosts.at(std::to_string(key))) << key;
}

TEST(per_key_tables, may_evict_the_policy_that_is_being_reconfigured) {
  bool added = false;
  std::function<void()> on_drop;
  const per_key<circuit_breaker> hosts({}, {.max_keys = 1});
  {
    const std::shared_ptr<void> owned(nullptr, [&](void*) { on_drop(); });
    hosts.at("old")->reconfigure({.on_transition = [owned](circuit_transition) {}});
  }
  on_drop = [&] { added = hosts.at("new").has_value(); };
  hosts.reconfigure({});
  EXPECT_TRUE(added);
}

}  // namespace
}  // namespace seawall::test
