// Write a policy of your own: a quota that counts only the calls that were sent.

#include <atomic>
#include <memory>
#include <stdexcept>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

namespace {

// A gate has these two members. Many threads call them at once, and neither may block.
class quota {
 public:
  struct permit {};  // carries whatever `complete` needs to know from `acquire`

  explicit quota(int calls) : left_(calls) {}

  seawall::admission<permit> acquire(const seawall::context& /*ctx*/) {
    for (int seen = left_.load(); seen > 0;) {
      if (left_.compare_exchange_weak(seen, seen - 1)) return permit{};
    }
    return seawall::rejection{seawall::errc::rate_limited};
  }

  // Called exactly once for each permit, however the inside ends.
  void complete(permit /*held*/, seawall::verdict result, const seawall::context& /*ctx*/) {
    if (result.kind() == seawall::verdict_kind::not_sent) ++left_;
  }

  [[nodiscard]] int left() const { return left_.load(); }

 private:
  std::atomic<int> left_;
};

static_assert(seawall::gate<quota>);

}  // namespace

int main() {
  const auto paid_calls = std::make_shared<quota>(3);
  const auto geocoder = seawall::pipeline_builder("geocoder").with(paid_calls).build();

  for (int call = 1; call <= 5; ++call) {
    const auto result = geocoder.try_call([&](seawall::context& ctx) {
      if (call == 1) ctx.report(seawall::verdict::not_sent());
      if (call <= 2) throw std::runtime_error(call == 1 ? "connection refused" : "connection reset");
    });
    fmt::print("{} left after call {}: {}\n", paid_calls->left(), call, result);
  }
}
