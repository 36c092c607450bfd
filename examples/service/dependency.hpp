// The service's dependencies: each is this program again, in a child process that can be killed.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "../common/reserved_port.hpp"

namespace service {

inline constexpr std::string_view product_name = "Anvil";
inline constexpr double product_price = 42.5;

/// The child's `main`. `name` is "catalog", over HTTP, or "quotes", over gRPC. It ends when its parent does.
[[noreturn]] void serve(std::string_view name, int port);

class dependency {
 public:
  /// Starts it.
  dependency(std::string program, std::string name);
  dependency(const dependency&) = delete;
  dependency& operator=(const dependency&) = delete;
  ~dependency() { kill(); }

  /// Returns when it is listening, always on the same port.
  void start();

  /// With SIGKILL, so calls in flight are cut.
  void kill() noexcept;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string address() const;
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  std::string program_;
  std::string name_;
  examples::reserved_port port_;
  pid_t pid_ = 0;
  int link_ = -1;  // to the child's standard input
};

}  // namespace service
