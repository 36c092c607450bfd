// A service in the middle, which makes its own call for each one that it serves.

#include "fixture.hpp"

namespace seawall::test {
namespace {

/// The middle as a reactor. `forward` gets the incoming call, and what ends it.
struct reacting_quotes final : Quotes::CallbackService {
  struct reactor final : grpc::ServerUnaryReactor {
    explicit reactor(const grpc::CallbackServerContext& served) : incoming(served) {}
    void OnDone() override { delete this; }

    grpc_incoming incoming;
  };

  grpc::ServerUnaryReactor* Get(grpc::CallbackServerContext* served, const QuoteRequest* /*request*/,
                                QuoteReply* /*reply*/) override {
    auto* const made = new reactor(*served);
    worker = in_thread([this, made] {
      forward(made->incoming);
      made->Finish(grpc::Status::OK);
    });
    return made;
  }

  std::function<void(const grpc_incoming&)> forward;
  std::jthread worker;
};

/// Calls a middle, of the given kind, that runs `forward`. `meanwhile` runs on another thread.
void call_through_middle(
    stub_kind kind, const std::function<void(const grpc_incoming&)>& forward, grpc::ClientContext& outer,
    const std::function<void()>& meanwhile = [] {}) {
  scripted_quotes blocking;
  blocking.script = {[&](grpc::ServerContext& served) {
    forward(grpc_incoming(served));
    return grpc::Status::OK;
  }};
  reacting_quotes reacting;
  reacting.forward = forward;
  const loopback_server middle(kind == stub_kind::blocking ? static_cast<grpc::Service&>(blocking)
                                                           : reacting);
  const std::jthread other = in_thread(meanwhile);
  QuoteReply reply;
  (void)middle.connect()->Get(&outer, acme(), &reply);
}

TEST_P(rpc, passes_on_the_incoming_deadline) {
  std::atomic<duration> left{};
  service.script = {[&](grpc::ServerContext& served) {
    left = served.deadline() - std::chrono::system_clock::now();
    return grpc::Status::OK;
  }};
  const quote_pipeline real = retrying(pipeline_builder("real"), {}, 5h);
  const auto forward = [&](const grpc_incoming& incoming) {
    EXPECT_TRUE(get(real, incoming.options()).ok());
  };

  grpc::ClientContext hurried;
  hurried.set_deadline(std::chrono::system_clock::now() + 2h);
  call_through_middle(GetParam(), forward, hurried);
  EXPECT_EQ(std::chrono::round<std::chrono::hours>(left.load()), 2h);

  grpc::ClientContext patient;
  call_through_middle(GetParam(), forward, patient);
  EXPECT_EQ(std::chrono::round<std::chrono::hours>(left.load()), 5h);
}

TEST_P(rpc, passes_on_the_incoming_cancellation_to_an_attempt_and_to_a_backoff) {
  service.script = {hanging(), ending(grpc::UNAVAILABLE)};
  progress backoffs;
  const auto count_backoffs = [&](const event& e) {
    if (e.kind == event_kind::retry_scheduled) backoffs.step();
  };
  const quote_pipeline real =
      retrying(pipeline_builder("real").on_event(count_backoffs), {.backoff = constant(1h)}, 5h);
  progress ended;
  const auto forward = [&](const grpc_incoming& incoming) {
    EXPECT_EQ(get(real, incoming.options()).rejection(), rejection{errc::cancelled});
    ended.step();
  };
  for (progress* reached : {&service.received, &backoffs}) {
    grpc::ClientContext outer;
    call_through_middle(GetParam(), forward, outer, [&] {
      reached->await();
      outer.TryCancel();
    });
  }
  ended.await(2);
  abandoned.await();
  EXPECT_EQ(service.received.count(), 2);
}

TEST_P(rpc, serves_a_patient_caller_after_many_impatient_ones) {
  // However slowly this test runs, the dependency is too slow for the impatient, and only for them.
  service.script = {[&](grpc::ServerContext& served) {
    const bool patient = served.deadline() > std::chrono::system_clock::now() + 1min;
    return patient ? grpc::Status::OK : hanging()(served);
  }};
  const circuit_breaker breaker({.trip = consecutive_failures{2}, .open_for = 1h});
  const quote_pipeline guarded = pipeline_builder("real").with(breaker).timeout(1h).build();
  const auto forward = [&](const grpc_incoming& incoming) { (void)get(guarded, incoming.options()); };
  for (int callers = 0; callers < 500 && service.received.count() < 10; ++callers) {
    grpc::ClientContext impatient;
    impatient.set_deadline(std::chrono::system_clock::now() + 30ms + callers * 5ms);
    call_through_middle(GetParam(), forward, impatient);
    ASSERT_EQ(breaker.state(), circuit_state::closed);
  }
  EXPECT_GE(service.received.count(), 10);

  bool served = false;
  grpc::ClientContext patient;
  call_through_middle(
      GetParam(), [&](const grpc_incoming& incoming) { served = get(guarded, incoming.options()).ok(); },
      patient);
  EXPECT_TRUE(served);
}

}  // namespace
}  // namespace seawall::test
