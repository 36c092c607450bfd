// One of a hedge's runs of the layers inside it: an async call of its own, whose outcome goes to a race.
#pragma once

#include <memory>

#include "seawall/engine/async/branch_group.hpp"
#include "seawall/engine/async/typed_call.hpp"

namespace seawall::detail {

/// `Form` is the kind of call that starts its attempts.
template <class Form>
class branch final : public Form {
 public:
  template <class... Parent>
  explicit branch(const fork_point& from, Parent&... parent)
      : Form(from.call, parent...), contest_(from.contest), parent_(async_driver::of(from.call)) {
    if (parent_ == nullptr) this->use_scheduler(*contest_);
  }

 private:
  // A loop that shuts down may come upon a branch's task first.
  void abandon() noexcept override {
    if (parent_ != nullptr) parent_->abandon();
    this->call_off(true);
  }

  void conclude(bool /*deliver*/) noexcept override {
    this->release_work();
    contest_->ended(*this);
  }

  shared<race> contest_;
  async_driver* parent_;
};

template <class Form, class... Parent>
std::shared_ptr<async_driver> make_branch(const fork_point& from, Parent&... parent) {
  // One type of control block serves every form.
  void (*const destroy)(async_driver*) = [](async_driver* made) { delete static_cast<branch<Form>*>(made); };
  return {static_cast<async_driver*>(new branch<Form>(from, parent...)), destroy};
}

/// The form of a branch with a thread pool inside, which takes a copy of the call's own operation.
template <class R>
class pooled_form : public typed_call<R> {
 protected:
  explicit pooled_form(call_machine& from) : typed_call<R>(from) {}
  ~pooled_form() = default;

  static void release_work() noexcept {}

 private:
  action begin() noexcept final { return this->call.start(); }
  void start_attempt() noexcept final {}  // the pool's layer sends no call inward
};

}  // namespace seawall::detail
