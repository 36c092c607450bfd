// Names that are slow to resolve, and names that move.

#include <dlfcn.h>
#include <netdb.h>

#include <atomic>

#include "fixture.hpp"

namespace seawall::test {
namespace {

struct fake_resolver {
  /// What every name resolves to. If null, no name exists.
  std::atomic<const char*> address{nullptr};

  /// While this is set, a lookup lasts until `released` is stepped.
  std::atomic<bool> hangs{false};

  progress asked;
  progress released;
};

// Never destroyed: libcurl's threads for lookups are not joined.
fake_resolver& resolver = *new fake_resolver;

}  // namespace
}  // namespace seawall::test

// Stands in for the system's resolver in this program, so that no test asks a name server.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* /*name*/, const char* port, const addrinfo* hints, addrinfo** found) {
  using seawall::test::resolver;
  const int releases = resolver.released.count();
  const bool hangs = resolver.hangs;
  resolver.asked.step();
  if (hangs) resolver.released.await(releases + 1);
  const char* const address = resolver.address;
  if (hangs || address == nullptr) return EAI_NONAME;
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(address, port, hints,
                                                                                   found);
}

namespace seawall::test {
namespace {

TEST_F(curl, does_not_wait_for_a_lookup_past_the_deadline) {
  const auto once = builder().retry({.max_attempts = 1}).timeout(attempt_limit).build();
  resolver.hangs = true;
  const std::jthread deadline = expire_at(resolver.asked, resolver.asked.count() + 1);
  // The client goes too, and with it whatever handles it has kept.
  const auto result = curl_client(direct()).try_call(once, {.url = "http://quotes.invalid/"});
  resolver.hangs = false;
  resolver.released.step();
  ASSERT_TRUE(result.rejection());
  EXPECT_EQ(result.rejection()->code, errc::timed_out);
  EXPECT_FALSE(result.maybe_applied());
}

TEST_F(curl, looks_a_name_up_again_after_its_address_has_failed) {
  server.start({reply_with(200)});
  const curl_request named{.method = "POST", .url = "http://quotes.invalid:" + std::to_string(server.port())};
  for (const char* wrong : {"127.0.0.2", static_cast<const char*>(nullptr)}) {
    const curl_client fresh(direct());
    resolver.address = wrong;
    clock->call_after(5ms, [] { resolver.address = "127.0.0.1"; });
    const auto result = fresh.try_call(api, named);
    EXPECT_TRUE(result.ok());
    EXPECT_EQ(result.attempts(), 2);

    resolver.address = wrong;  // an address that works is kept
    EXPECT_EQ(fresh.try_call(api, named).attempts(), 1);
  }
}

}  // namespace
}  // namespace seawall::test
