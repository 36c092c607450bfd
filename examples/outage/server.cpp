#include "server.hpp"

#include <httplib.h>

#include <stdexcept>
#include <thread>

namespace outage {
namespace {

// More than the clients can leave hanging, so that every request that arrives is seen and counted.
constexpr std::size_t server_threads = 48;

}  // namespace

/// Serves from construction to destruction.
class server::listener : httplib::Server {
 public:
  explicit listener(server& owner) {
    new_task_queue = [] { return new httplib::ThreadPool(server_threads); };
    set_socket_options(examples::allow_sharing);
    Get("/", [&owner](const httplib::Request& /*request*/, httplib::Response& response) {
      response.status = owner.status_for_request();
    });
    // cpp-httplib's backlog is 5. A burst would overflow it, and stall a client for a second.
    if (!bind_to_port(loopback, owner.port()) || ::listen(svr_sock_, SOMAXCONN) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    thread_ = std::jthread([this] { listen_after_bind(); });
    while (!is_running()) std::this_thread::yield();  // until then, `stop` would do nothing
  }

  ~listener() override { stop(); }

 private:
  std::jthread thread_;
};

server::server()
    : port_(std::make_unique<examples::reserved_port>()), listener_(std::make_unique<listener>(*this)) {}

server::~server() {
  become(health::down);
}

void server::become(health next) {
  {
    const std::lock_guard lock(mutex_);
    state_ = next;
  }
  changed_.notify_all();
  if (next == health::down) {
    listener_.reset();
  } else if (!listener_) {
    listener_ = std::make_unique<listener>(*this);
  }
}

int server::port() const {
  return port_->number();
}

int server::requests_while(health state) const {
  const std::lock_guard lock(mutex_);
  return requests_.contains(state) ? requests_.at(state) : 0;
}

int server::status_for_request() {
  std::unique_lock lock(mutex_);
  ++requests_[state_];
  const bool works = state_ == health::healthy || (state_ == health::flaky && luck_() % 4 != 0);
  changed_.wait(lock, [this] { return state_ != health::hung; });
  return works ? 200 : 503;
}

}  // namespace outage
