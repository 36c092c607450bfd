// Write a strategy: poll a job that answers 202 until it is done, in blocking and async calls alike.

#include <algorithm>
#include <chrono>
#include <future>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

namespace {

struct poll_while_accepted {
  struct per_call {
    seawall::duration wait = 5ms;
  };

  // The engine ends the polling when the next wait would pass the deadline.
  static seawall::decision after(per_call& mine, const seawall::context& /*ctx*/,
                                 const seawall::outcome<int>& status) {
    if (!status.has_value() || status.value() != 202) return seawall::decision::finish();
    mine.wait = std::min<seawall::duration>(2 * mine.wait, 1s);
    return seawall::decision::run(mine.wait).with_event("polled");
  }
};

void report(const char* what, const seawall::outcome<int>& status) {
  fmt::print("{}: {} after {} requests (stopped: {})\n", what, status.value(), status.attempts(),
             status.why_stopped());
}

}  // namespace

int main() {
  // The retry is inside, so each poll has its own attempts.
  const auto jobs = seawall::pipeline_builder("jobs").timeout(2s).with(poll_while_accepted()).retry().build();
  const auto job_status = [](seawall::context& ctx) { return ctx.attempt() < 4 ? 202 : 200; };

  report("blocking", jobs.try_call(job_status));

  std::promise<seawall::outcome<int>> ended;
  seawall::start_call<int>(
      jobs, [&](seawall::context& ctx, const seawall::completion<int>& done) { done(job_status(ctx)); },
      [&](seawall::outcome<int> status) { ended.set_value(std::move(status)); });
  report("async", ended.get_future().get());

  report("never done", jobs.try_call([] { return 202; }));
}
