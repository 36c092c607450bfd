// The servers that the pinned tests run on. This file is not pinned: it follows the other suites' helpers.
#pragma once

#include <libpq-fe.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "durable/postgres_server.hpp"
#include "durable/scratch.hpp"

namespace release_1_0 {

using durable::scratch_directory;

inline void run_on_postgres(const std::string& address, const std::string& statements) {
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(PQconnectdb(address.c_str()), PQfinish);
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQexec(connection.get(), statements.c_str()),
                                                              PQclear);
  if (PQresultStatus(result.get()) != PGRES_COMMAND_OK)
    throw std::runtime_error(PQerrorMessage(connection.get()));
}

/// The address of a database that is as a new one. It replaces the last.
inline std::string new_postgres_database() {
  std::string address = durable::shared_server().address();
  run_on_postgres(address,
                  "SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public");
  return address;
}

using kafka_client = std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)>;

/// librdkafka's mock of one broker, on loopback.
class kafka_cluster {
 public:
  [[nodiscard]] std::string brokers() const { return rd_kafka_mock_cluster_bootstraps(mock_.get()); }

  void create_topic(const std::string& name, int partitions) const {
    rd_kafka_mock_topic_create(mock_.get(), name.c_str(), partitions, 1);
  }

  [[nodiscard]] kafka_client connect(rd_kafka_type_t type, const std::string& group) const {
    return client(type, brokers(), group);
  }

 private:
  static kafka_client client(rd_kafka_type_t type, const std::string& brokers, const std::string& group) {
    rd_kafka_conf_t* const settings = rd_kafka_conf_new();
    rd_kafka_conf_set(settings, "log_level", "0", nullptr, 0);
    if (!brokers.empty()) rd_kafka_conf_set(settings, "bootstrap.servers", brokers.c_str(), nullptr, 0);
    if (!group.empty()) rd_kafka_conf_set(settings, "group.id", group.c_str(), nullptr, 0);
    return {rd_kafka_new(type, settings, nullptr, 0), rd_kafka_destroy};
  }

  kafka_client host_ = client(RD_KAFKA_PRODUCER, "", "");
  std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> mock_{
      rd_kafka_mock_cluster_new(host_.get(), 1), rd_kafka_mock_cluster_destroy};
};

}  // namespace release_1_0
