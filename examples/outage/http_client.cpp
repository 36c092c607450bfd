#include "http_client.hpp"

#include <httplib.h>

#include "server.hpp"

namespace outage {

reply http_client::get(std::chrono::milliseconds timeout) {
  // One httplib::Client runs one call at a time, so threads that shared one would wait for each other.
  httplib::Client client(loopback, port_);
  client.set_connection_timeout(timeout);
  client.set_write_timeout(timeout);
  client.set_read_timeout(timeout);

  const int inside = ++inside_;
  for (int most = most_at_once_; most < inside && !most_at_once_.compare_exchange_weak(most, inside);) {
  }
  const httplib::Result result = client.Get("/");
  --inside_;

  if (result) return {.status = result->status};
  if (result.error() != httplib::Error::Connection) return {};
  ++refused_;
  return {.connected = false};
}

}  // namespace outage
