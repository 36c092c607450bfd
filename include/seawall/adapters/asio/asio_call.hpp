// One async call on an Asio executor. Each attempt is a spawned coroutine with a cancellation slot of its
// own.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "seawall/adapters/asio/executor_scheduler.hpp"
#include "seawall/adapters/asio/library.hpp"
#include "seawall/pipeline/async/async_call.hpp"

namespace seawall::detail::inline SEAWALL_DETAIL_ASIO {

/// What an operation that returns `T` gives, and whether it blocks to do so.
template <class T>
struct asio_operation {
  using value = T;
  static constexpr bool blocks = true;
};

template <class T>
struct asio_operation<net::awaitable<T>> {
  using value = T;
  static constexpr bool blocks = false;
};

/// `Form::complete(handler, outcome)` calls the handler.
template <class R, class F, class Handler, class Form>
class asio_call final : public operation_call<R, F, asio_operation<result_of<F>>::blocks> {
  using traits = asio_operation<result_of<F>>;
  using handle = std::shared_ptr<asio_call>;

 public:
  asio_call(planned_pipeline target, const call_options& options, F given, Handler handler)
      : asio_call::operation_call(std::move(target), options, std::move(given)),
        busy_(std::in_place, net::get_associated_executor(handler)),
        loop_(busy_->get_executor()),
        handler_(std::move(handler)) {
    this->use_scheduler(loop_);
  }

  static void launch(const handle& self) {
    if (auto slot = net::get_associated_cancellation_slot(*self->handler_); slot.is_connected()) {
      slot.assign([weak = std::weak_ptr(self)](net::cancellation_type_t type) {
        // The weaker types promise that nothing has happened, which a call cannot.
        if (!(type & net::cancellation_type::terminal)) return;
        if (const handle call = weak.lock()) call->cancel();
      });
    }
    net::dispatch(self->busy_->get_executor(), [self] {
      // A handler must not run inside the function that started its operation.
      if (self->start()) net::post(self->busy_->get_executor(), accounted_handler(delivery{self}));
    });
  }

  void abandon() noexcept override {
    loop_.close();
    async_driver::abandon();
  }

 private:
  struct delivery {
    handle self;

    void operator()() const { self->conclude(true); }
    void abandon() const noexcept { self->conclude(false); }
  };

  struct attempt_end {
    handle self;

    void operator()(std::exception_ptr error) const {
      if (error) self->set_error(std::move(error));
      self->run(async_driver::completed);
    }

    void abandon() const noexcept {
      self->abandon();
      self->run(async_driver::completed);
    }
  };

  // Asio's own result would have to be default constructible.
  static net::awaitable<void> await_attempt(asio_call& self) {
    if constexpr (std::is_void_v<typename traits::value>) {
      co_await invoke_operation(*self.work, self.ctx());
      self.set_value([] {});
    } else {
      auto got = co_await invoke_operation(*self.work, self.ctx());
      self.set_value([&]() -> R { return std::move(got); });
    }
  }

  void start_attempt() noexcept override {
    if constexpr (!traits::blocks) {
      net::co_spawn(
          loop_.executor(), await_attempt(*this),
          net::bind_cancellation_slot(
              stop_attempt_.slot(), accounted_handler(attempt_end{handle(this->shared_from_this(), this)})));
    }
  }

  // The slot of an abandoned attempt may point at I/O objects that are gone.
  void interrupt_attempt() noexcept override {
    if (!this->is_abandoned()) stop_attempt_.emit(net::cancellation_type::terminal);
  }

  void conclude(bool deliver) override {
    this->work.reset();
    Handler handler = std::move(*handler_);
    handler_.reset();
    const auto busy = std::move(*busy_);
    busy_.reset();
    loop_.release();
    if (!deliver) return;
    if (auto slot = net::get_associated_cancellation_slot(handler); slot.is_connected()) slot.clear();
    Form::complete(std::move(handler), std::move(this->result));
  }

  std::optional<net::executor_work_guard<net::associated_executor_t<Handler>>> busy_;
  executor_scheduler loop_;
  std::optional<Handler> handler_;
  net::cancellation_signal stop_attempt_;
};

}  // namespace seawall::detail::inline SEAWALL_DETAIL_ASIO
