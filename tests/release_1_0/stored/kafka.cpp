// The records and commits that two queues of release 1.0.0 left: one with the default group, one with a named
// one. The records that they had dealt with are committed.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <seawall/adapters/kafka.hpp>
#include <sstream>
#include <thread>

#include "../servers.hpp"
#include "contents.hpp"

namespace release_1_0 {

/// "name=BYTES", or "name" for a null.
struct stored_bytes {
  explicit stored_bytes(const std::string& word) : name(word.substr(0, word.find('='))) {
    if (name != word) bytes.emplace();
    for (std::size_t at = name.size() + 1; at < word.size(); at += word[at] == '%' ? 3U : 1U) {
      *bytes +=
          word[at] == '%' ? static_cast<char>(std::stoi(word.substr(at + 1, 2), nullptr, 16)) : word[at];
    }
  }

  [[nodiscard]] const char* data() const { return bytes ? bytes->data() : nullptr; }
  [[nodiscard]] std::size_t size() const { return bytes ? bytes->size() : 0; }

  std::string name;
  std::optional<std::string> bytes;
};

inline void expect_done(rd_kafka_resp_err_t code) {
  EXPECT_EQ(code, RD_KAFKA_RESP_ERR_NO_ERROR) << rd_kafka_err2str(code);
}

inline void write_record(rd_kafka_t* producer, const std::string& topic, int partition, std::istream& words) {
  std::vector<stored_bytes> parts;
  for (std::string word; words >> word;) parts.emplace_back(word);
  rd_kafka_headers_t* const headers = rd_kafka_headers_new(parts.size());
  for (auto part = parts.begin() + 2; part != parts.end(); ++part) {
    rd_kafka_header_add(headers, part->name.c_str(), -1, part->data(), static_cast<ssize_t>(part->size()));
  }
  expect_done(rd_kafka_producev(producer, RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION,
                                partition, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY,
                                parts[0].data(), parts[0].size(), RD_KAFKA_VTYPE_VALUE, parts[1].data(),
                                parts[1].size(), RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END));
}

inline void restore_records(const kafka_cluster& cluster) {
  const kafka_client producer = cluster.connect(RD_KAFKA_PRODUCER, "");
  std::ifstream file = open_stored("kafka.txt");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string kind;
    std::string topic;
    int partition = 0;
    words >> kind >> topic >> partition;
    if (kind == "record") write_record(producer.get(), topic, partition, words);
    if (kind != "commit") continue;
    std::string group;
    rd_kafka_topic_partition_list_t* const offsets = rd_kafka_topic_partition_list_new(1);
    words >> group >> rd_kafka_topic_partition_list_add(offsets, topic.c_str(), partition)->offset;
    expect_done(rd_kafka_commit(cluster.connect(RD_KAFKA_CONSUMER, group).get(), offsets, 0));
    rd_kafka_topic_partition_list_destroy(offsets);
  }
  expect_done(rd_kafka_flush(producer.get(), 60'000));
}

inline lines sorted(lines all) {
  std::sort(all.begin(), all.end());
  return all;
}

/// What the workers have been given.
class deliveries {
 public:
  void add(std::string line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(std::move(line));
    added_.notify_all();
  }

  /// All since the last call, once there are `count`. Sorted, since partitions have no order among them.
  lines take(std::size_t count) {
    std::unique_lock lock(mutex_);
    added_.wait_for(lock, 1min, [&] { return lines_.size() >= count; });
    return sorted(std::exchange(lines_, {}));
  }

 private:
  std::mutex mutex_;
  std::condition_variable added_;
  lines lines_;
};

class stored_in_kafka : public testing::Test {
 protected:
  stored_in_kafka() {
    EXPECT_EQ(jobs.topics().back(), "jobs.dead");
    EXPECT_EQ(news.topics().back(), "news.mail.dead");
    for (const std::string& topic : jobs.topics()) cluster.create_topic(topic, 4);
    for (const std::string& topic : news.topics()) cluster.create_topic(topic, 4);
    restore_records(cluster);
  }

  const kafka_cluster cluster;
  const std::shared_ptr<seawall::manual_clock> clock = clock_at_writing();
  const seawall::kafka_queue jobs{{.brokers = cluster.brokers(), .topic = "jobs", .clock = clock}};
  const seawall::kafka_queue news{
      {.brokers = cluster.brokers(), .topic = "news", .group = "mail", .clock = clock}};
};

TEST_F(stored_in_kafka, what_was_not_committed_is_delivered_whole_and_when_it_is_due) {
  deliveries seen;
  const auto work_on = [&](const seawall::kafka_queue& queue) {
    return std::jthread([&](const std::stop_token& stop) {
      queue.run([&](const seawall::message& given) { seen.add(line_of(given)); }, stop);
    });
  };
  {
    const std::jthread first = work_on(jobs);
    const std::jthread second = work_on(news);
    const std::string newest = "newest|" + text + "|news|normal|1|0s";
    const std::string bytes = every_byte() + "|\0\xff subject|"s;
    EXPECT_EQ(seen.take(5), (lines{"\0\xff id|"s + bytes + "normal|1|0s", "high|urgent||high|1|0s",
                                   "low|||low|1|0s", newest, newest}));
    clock->advance(1s);
    EXPECT_EQ(seen.take(1), lines{"tier 1|" + bytes + "high|2|0s"});
    clock->advance(9s);
    EXPECT_EQ(seen.take(2),
              (lines{"tier 2|" + text + "||normal|2|0s", "tier 2|of a named group||normal|2|0s"}));
    clock->advance(50s);
    EXPECT_EQ(seen.take(1), lines{"tier 3|||low|2|0s"});
    clock->advance(9min);
    EXPECT_EQ(seen.take(1), lines{"tier 4|slow||normal|2|0s"});
  }
  EXPECT_EQ(seen.take(0), lines());
}

TEST_F(stored_in_kafka, dead_letters_are_whole) {
  const std::string judged = "the handler's result was judged ";
  EXPECT_EQ(sorted(lines_of(jobs.dead_letters())),
            (lines{"dead, damaged|damaged|key|normal|0|-300s|permanent|-300s|"
                   "cannot read the header seawall-attempts: 'many'",
                   "dead, of age|late||normal|1|-300s|max_age|-300s|" + judged + "transient",
                   "dead, of attempts|tried||low|2|-300s|max_attempts|0s|" + text,
                   "dead, permanent|" + every_byte() + '|' + text + "|high|1|-300s|permanent|-300s|" +
                       judged + "permanent"}));
  EXPECT_EQ(lines_of(news.dead_letters()),
            lines{"dead, permanent|of a named group||normal|1|0s|permanent|0s|" + judged + "permanent"});
}

}  // namespace release_1_0
