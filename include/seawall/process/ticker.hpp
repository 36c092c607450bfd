// A thread that does one thing at intervals of real time. It takes none of the process's signals.
#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "seawall/core/parker.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

class ticker : pinned {
 public:
  ticker() = default;
  ticker(const ticker&) = delete;
  ticker& operator=(const ticker&) = delete;
  ~ticker() { stop(); }

  /// Once. `action` must not throw.
  void start(duration interval, shared_function<void()> action) {
    const signals_blocked inherited;
    thread_ = std::thread([this, interval, action = std::move(action)] {
      for (;;) {
        end_.park(after(std::chrono::steady_clock::now(), interval));
        if (end_.completed()) return;
        action();
      }
    });
  }

  void stop() noexcept {
    end_.complete();
    if (thread_.joinable()) thread_.join();
  }

 private:
  class signals_blocked {
   public:
    signals_blocked() noexcept {
      sigset_t all;
      sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before_);
    }

    signals_blocked(const signals_blocked&) = delete;
    signals_blocked& operator=(const signals_blocked&) = delete;
    ~signals_blocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

   private:
    sigset_t before_;
  };

  parker end_;
  std::thread thread_;
};

/// How often a pool and its workers look for what does not wake them, such as a death while another process
/// holds the socket open.
inline constexpr std::chrono::milliseconds process_tick{100};

}  // namespace seawall::detail
