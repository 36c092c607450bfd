#include "server.hpp"

#include <arpa/inet.h>
#include <httplib.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace outage {
namespace {

// More than the clients can leave hanging, so that every request that arrives is seen and counted.
constexpr std::size_t server_threads = 48;

void allow_sharing(int socket) {
  const int yes = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes);
}

}  // namespace

/// Bound, but not listening: while the server is down, connections are refused and the port stays ours.
class server::reserved_port {
 public:
  reserved_port() : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = ::inet_addr(loopback);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (socket_ < 0 || ::bind(socket_, generic, size) != 0 || ::getsockname(socket_, generic, &size) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot reserve a loopback port");
    }
    allow_sharing(socket_);  // only now, or `bind` could have chosen a port that another server shares
    number_ = ntohs(address.sin_port);
  }

  reserved_port(const reserved_port&) = delete;
  reserved_port& operator=(const reserved_port&) = delete;
  ~reserved_port() { ::close(socket_); }

  [[nodiscard]] int number() const { return number_; }

 private:
  int socket_;
  int number_ = 0;
};

/// Serves from construction to destruction.
class server::listener : httplib::Server {
 public:
  explicit listener(server& owner) {
    new_task_queue = [] { return new httplib::ThreadPool(server_threads); };
    set_socket_options(allow_sharing);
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

server::server() : port_(std::make_unique<reserved_port>()), listener_(std::make_unique<listener>(*this)) {}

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
