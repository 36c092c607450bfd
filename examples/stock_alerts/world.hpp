// What surrounds the service: the feed and the SMS gateway, the queue's home, and the service's own process.
#pragma once

#include <httplib.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "service.hpp"
#include "smtp_server.hpp"

namespace stock_alerts {

/// The market feed and the SMS gateway, over HTTP on an ephemeral loopback port.
class web_servers {
 public:
  explicit web_servers(ledger& book) {
    http_.set_tcp_nodelay(true);
    http_.Get("/prices", [this](const httplib::Request& /*request*/, httplib::Response& response) {
      const std::lock_guard lock(mutex_);
      response.status = feed_down ? 503 : 200;
      if (response.status == 200) response.set_content(prices_, "text/plain");
    });
    http_.Post("/sms", [this, &book](const httplib::Request& request, httplib::Response& response) {
      const std::string id = request.get_header_value("Idempotency-Key");
      response.status = sms_down ? 503 : 202;
      if (customer_of(id) == "gone") response.status = 404;
      if (response.status == 202) book.receive(id, {channel::sms, request.body});
    });
    port_ = http_.bind_to_any_port("127.0.0.1");
    if (port_ < 0) throw std::runtime_error("cannot listen for HTTP");
    thread_ = std::jthread([this] { http_.listen_after_bind(); });
    while (!http_.is_running()) std::this_thread::yield();  // until then, `stop` would do nothing
  }

  web_servers(const web_servers&) = delete;
  web_servers& operator=(const web_servers&) = delete;
  ~web_servers() { http_.stop(); }

  void publish(const prices& moved) {
    const std::lock_guard lock(mutex_);
    prices_ = std::to_string(moved.tick);
    for (const auto& [symbol, cents] : moved.cents) prices_ += fmt::format("\n{} {}", symbol, cents);
  }

  [[nodiscard]] std::string url(const char* path) const {
    return fmt::format("http://127.0.0.1:{}{}", port_, path);
  }

  std::atomic<bool> feed_down = false;
  std::atomic<bool> sms_down = false;

 private:
  std::mutex mutex_;
  std::string prices_ = "0";
  httplib::Server http_;
  int port_ = 0;
  std::jthread thread_;
};

/// A temporary folder for SQLite, or librdkafka's mock cluster, which speaks Kafka's protocol on loopback.
class queue_home {
 public:
  explicit queue_home(bool kafka) : address{kafka, {}} {
    if (!kafka) {
      folder_ = std::filesystem::temp_directory_path() / "stock_alerts.XXXXXX";
      if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
      address.where = folder_ + "/alerts.db";
      return;
    }
    rd_kafka_conf_t* const quiet = rd_kafka_conf_new();
    rd_kafka_conf_set(quiet, "log_level", "0", nullptr, 0);
    host_ = rd_kafka_new(RD_KAFKA_PRODUCER, quiet, nullptr, 0);
    brokers = host_ == nullptr ? nullptr : rd_kafka_mock_cluster_new(host_, 3);
    if (brokers == nullptr) throw std::runtime_error("cannot start the mock cluster");
    address.where = rd_kafka_mock_cluster_bootstraps(brokers);
    for (const std::string& topic : seawall::kafka_queue(kafka_alerts::options(address.where)).topics()) {
      rd_kafka_mock_topic_create(brokers, topic.c_str(), 3, 3);
    }
  }

  queue_home(const queue_home&) = delete;
  queue_home& operator=(const queue_home&) = delete;

  ~queue_home() {
    if (address.kafka) {
      rd_kafka_mock_cluster_destroy(brokers);
      rd_kafka_destroy(host_);
    } else {
      std::error_code ignored;
      std::filesystem::remove_all(folder_, ignored);
    }
  }

  queue_address address;
  rd_kafka_mock_cluster_t* brokers = nullptr;

 private:
  std::string folder_;
  rd_kafka_t* host_ = nullptr;
};

/// This program again, as the service. It is killed with SIGKILL when this is destroyed.
class service_process {
 public:
  service_process(const service_config& config, ledger& book) {
    std::array<int, 2> link{};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, link.data()) != 0)
      throw std::runtime_error("no link to the service");
    id_ = fork();
    if (id_ < 0) throw std::runtime_error("cannot start the service");
    if (id_ == 0) {
      dup2(link[1], STDIN_FILENO);
      dup2(link[1], STDOUT_FILENO);
      closefrom(3);  // or the servers' sockets would stay open while they are down
      execl("/proc/self/exe", "stock_alerts", "--service", config.queue.kafka ? "kafka" : "sqlite",
            config.queue.where.c_str(), config.feed_url.c_str(), config.smtp_url.c_str(),
            config.sms_url.c_str(), nullptr);
      _exit(127);
    }
    close(link[1]);
    reader_ = std::jthread([&book, output = fdopen(link[0], "r")] {
      while (const auto line = read_line(output)) book.accept(line->substr(line->find(' ') + 1));
      std::fclose(output);
    });
  }

  service_process(const service_process&) = delete;
  service_process& operator=(const service_process&) = delete;

  ~service_process() {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }

  [[nodiscard]] pid_t id() const { return id_; }

 private:
  pid_t id_;
  std::jthread reader_;
};

}  // namespace stock_alerts
