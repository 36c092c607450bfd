// A thread's stack is freed only when it is joined.
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <system_error>

#include "scenario.hpp"

namespace seawall::test {
namespace {

// So large that the rest of the address space does not count beside one, and that none is cached.
constexpr std::size_t stack_bytes = std::size_t{256} << 20U;

void use_large_stacks() {
  ::mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
  pthread_attr_t usual;
  ::pthread_attr_init(&usual);
  ::pthread_attr_setstacksize(&usual, stack_bytes);
  REQUIRE(::pthread_setattr_default_np(&usual) == 0);
}

std::size_t stacks_mapped() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)) / stack_bytes;
}

SCENARIO(failed_resize) {
  use_large_stacks();
  const rlimit most{10 * stack_bytes, 10 * stack_bytes};
  REQUIRE(::setrlimit(RLIMIT_AS, &most) == 0);
  const thread_pool pool({.threads = 2});
  const auto fails = [](const std::function<void()>& action) {
    try {
      action();
    } catch (const std::system_error&) {
      return true;
    }
    return false;
  };
  REQUIRE(fails([&] { pool.reconfigure({.threads = 100, .max_queued = 5}); }));
  REQUIRE(stacks_mapped() == 2 && pool.snapshot().threads == 2 && pool.snapshot().max_queued == 0);
  REQUIRE(fails([] { const thread_pool another({.threads = 100}); }));
  REQUIRE(stacks_mapped() == 2);
  REQUIRE(with_pool(pool).call(job(seven)) == 7);
}

SCENARIO(shrink) {
  use_large_stacks();
  const thread_pool pool({.threads = 8});
  REQUIRE(stacks_mapped() == 8);
  pool.reconfigure({.threads = 1});
  REQUIRE(eventually([] { return stacks_mapped() <= 2; }));
}

}  // namespace
}  // namespace seawall::test
