// Hosts in odd states, and hosts that die.
#include "process/fixture.hpp"

namespace seawall::test {
namespace {

using process_hosts = process_test;

TEST_F(process_hosts, a_worker_inherits_no_stray_descriptor) {
  const detail::file_descriptor low(::dup(STDERR_FILENO));
  const detail::file_descriptor high(::fcntl(STDERR_FILENO, F_DUPFD, 200));
  const process_pool sibling(one_worker());
  EXPECT_EQ(text_of(ask(process_pool(one_worker()), "descriptors")), "5");
}

TEST_F(process_hosts, a_host_may_have_closed_its_standard_descriptors) {
  std::fflush(stdout);
  std::array<detail::file_descriptor, 3> saved;
  for (std::size_t number = 0; number < saved.size(); ++number) {
    saved[number] = detail::file_descriptor(::fcntl(static_cast<int>(number), F_DUPFD_CLOEXEC, 100));
    ::close(static_cast<int>(number));
  }
  std::string seen;
  {
    const process_pool pool(one_worker("print"));
    for (int number = 0; number < 3; ++number) seen += ::fcntl(number, F_GETFD) < 0 ? "closed " : "taken ";
    seen += text_of(ask(pool, "print lost"));
    seen += text_of(ask(pool, "descriptors"));
  }
  for (std::size_t number = 0; number < saved.size(); ++number)
    ::dup2(saved[number].get(), static_cast<int>(number));
  EXPECT_EQ(seen, "closed closed closed 45");
}

TEST_F(process_hosts, a_host_may_block_signals_and_ignore_sigchld) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  std::signal(SIGCHLD, SIG_IGN);
  {
    const process_pool pool(one_worker());
    EXPECT_EQ(text_of(ask(pool, "signals")), "open default");
    EXPECT_THAT(text_of(ask(pool, "exit 1")), HasSubstr("the host ignores SIGCHLD"));
    EXPECT_EQ(text_of(hang(pool, [&](pid_t) { clock->advance(1h); })), "timed_out");
    EXPECT_TRUE(ask(pool, "id").ok());
  }
  std::signal(SIGCHLD, SIG_DFL);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

TEST_F(process_hosts, signals_do_not_break_a_transfer) {
  const process_pool pool(one_worker());
  std::signal(SIGUSR1, [](int) {});
  detail::atomic<bool> done{false};
  {
    const std::jthread other = in_thread([&, target = ::pthread_self()] {
      while (!done.load()) {
        ::pthread_kill(target, SIGUSR1);
        std::this_thread::sleep_for(50us);
      }
    });
    const std::string text(2'000'000, 's');
    EXPECT_TRUE(ask(pool, "echo " + text).body == text);
    done.store(true);
  }
  std::signal(SIGUSR1, SIG_IGN);
}

TEST_F(process_hosts, workers_outlive_the_thread_that_started_them) {
  std::optional<process_pool> pool;
  pid_t id = 0;
  in_thread([&] { id = id_from(pool.emplace(one_worker())); }).join();
  std::this_thread::sleep_for(2 * detail::process_tick);  // long enough for the worker to look for its host
  EXPECT_EQ(id_from(*pool), id);
}

TEST_F(process_hosts, cancelling_a_posix_thread_waits_for_its_call) {
  const process_pool pool(one_worker());
  process_reply reply;
  in_thread([&] {
    ::pthread_cancel(::pthread_self());
    reply = ask(pool, "exit 1");
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  EXPECT_THAT(text_of(reply), HasSubstr("exited with status 1"));
}

TEST_F(process_hosts, a_request_that_a_dying_worker_never_read_goes_to_the_next) {
  const process_pool pool(one_worker());
  const pid_t id = id_from(pool);
  ::kill(id, SIGSTOP);
  ASSERT_TRUE(eventually([&] { return status_has(id, "State:\tT"); }));
  const std::jthread other = in_thread([&] {
    EXPECT_TRUE(eventually([&] { return clock->pending_timers() == 1; }));  // the request is on its way
    ::kill(id, SIGKILL);
  });
  // Only Linux tells of unread bytes. Elsewhere the host must be unable to finish sending.
#ifdef SEAWALL_PORTABLE
  const std::string text(2'000'000, 'r');
#else
  const std::string text = "r";
#endif
  EXPECT_TRUE(ask(pool, "echo " + text).body == text);
}

TEST_F(process_hosts, a_forked_child_leaves_the_workers_alone) {
  std::optional<process_pool> pool(one_worker());
  const pid_t id = id_from(*pool);
  const pid_t child = ::fork();
  if (child == 0) {
    const bool refused = text_of(ask(*pool, "id")) == "shut_down";
    pool->shutdown();
    pool.reset();
    ::_exit(refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(id_from(*pool), id);
}

TEST_F(process_hosts, a_spinning_worker_does_not_outlive_a_host_that_is_killed) {
  std::vector<std::string> ways{"plain", "script", "fork"};
#ifndef SEAWALL_PORTABLE
  ways.emplace_back("early");
#endif
  for (const std::string& how : ways) {
    // The host is a worker of ours, and its own worker is in a group that our pool knows nothing of.
    const process_pool pool(one_worker());
    const pid_t host = id_from(pool);
    const pid_t worker = id_from(pool, "host " + how);
    ASSERT_TRUE(spins(worker)) << how;
    ::kill(host, SIGKILL);
    if (!dies(worker)) {
      ADD_FAILURE() << how;
      ::kill(worker, SIGKILL);
    }
  }
}

}  // namespace
}  // namespace seawall::test
