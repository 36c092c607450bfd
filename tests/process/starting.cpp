// Workers that start slowly or not at all, and how they leave.
#include "process/fixture.hpp"

namespace seawall::test {
namespace {

using process_starts = process_test;

TEST_F(process_starts, a_command_that_cannot_start_says_why) {
  const auto problem = [&](const process_pool_options& options) {
    const process_reply reply = ask(process_pool(options), "id");
    EXPECT_EQ(reply.verdict().kind(), verdict_kind::not_sent);
    EXPECT_TRUE(reply.error && reply.error->code() == process_errc::cannot_start);
    return text_of(reply);
  };
  EXPECT_EQ(problem({.command = {"true; true"}}),
            "seawall: worker 'true; true' cannot start: No such file or directory");
  EXPECT_THAT(problem({.command = {"/dev/null"}}), HasSubstr("Permission denied"));
  EXPECT_THAT(problem({.command = {"false"}}),
              HasSubstr("exited with status 1 before it called seawall::serve"));
  EXPECT_THAT(problem(one_worker("newer")), HasSubstr("version 999 of the protocol, and the host version 1"));
  EXPECT_THAT(problem({.command = {"sleep", "1000"}, .start_timeout = 10ms}),
              HasSubstr("did not call seawall::serve within 10ms"));
}

TEST_F(process_starts, restarts_back_off_until_one_succeeds) {
  const std::string needed = testing::TempDir() + "seawall_needed_" + std::to_string(::getpid());
  process_pool_options options = one_worker("needs " + needed);
  options.restart_backoff = exponential(1s, 1min);
  const process_pool pool(options);
  EXPECT_EQ(ask(pool, "id").verdict(), verdict::not_sent(1s));
  clock->advance(400ms);
  const process_reply held = ask(pool, "id");
  EXPECT_THAT(text_of(held), HasSubstr("exited with status 3"));
  EXPECT_EQ(held.verdict(), verdict::not_sent(600ms));
  EXPECT_EQ(pool.snapshot().started, 1U);
  clock->advance(600ms);
  EXPECT_EQ(ask(pool, "id").verdict(), verdict::not_sent(2s));

  ::close(::creat(needed.c_str(), S_IRUSR));
  clock->advance(2s);
  EXPECT_TRUE(ask(pool, "id").ok());
  ::unlink(needed.c_str());
  ask(pool, "exit 1");
  EXPECT_EQ(ask(pool, "id").verdict(), verdict::not_sent(1s));
}

TEST_F(process_starts, a_relative_command_is_found_after_the_host_has_changed_its_folder) {
  const detail::file_descriptor home(::open(".", O_RDONLY | O_CLOEXEC));
  process_pool_options options = one_worker();
  const std::size_t slash = options.command[0].rfind('/');
  ASSERT_EQ(::chdir(options.command[0].substr(0, slash).c_str()), 0);
  options.command[0].replace(0, slash, ".");
  const process_pool pool(options);
  EXPECT_EQ(::chdir("/"), 0);
  EXPECT_THAT(text_of(ask(pool, "exit 1")), HasSubstr("worker './"));
  EXPECT_EQ(text_of(ask(pool, "echo again")), "again");
  EXPECT_EQ(::fchdir(home.get()), 0);
}

TEST_F(process_starts, workers_that_fail_together_count_once) {
  const process_pool pool({.command = {"false"}, .workers = 3, .restart_backoff = exponential(1s, 1min)});
  for (int call = 0; call < 6; ++call) EXPECT_EQ(ask(pool, "id").verdict(), verdict::not_sent(1s));
  EXPECT_EQ(pool.snapshot().started, 3U);
}

TEST_F(process_starts, a_slow_start_outlasts_the_calls_that_time_out_on_it) {
  process_pool_options options = one_worker("stop");
  options.start_timeout = 1h;
  const process_pool pool(options);
  const pid_t id = std::stoi(contents("/proc/thread-self/children"));
  ASSERT_TRUE(eventually([&] { return status_has(id, "State:\tT"); }));
  {
    const std::jthread other = in_thread([&] {
      EXPECT_TRUE(eventually([&] { return pool.snapshot().in_use == 1; }));
      clock->advance(1h);
    });
    const process_reply reply = ask(pool, "id");
    EXPECT_EQ(text_of(reply), "timed_out");
    EXPECT_EQ(reply.verdict(), verdict::not_sent());
  }
  ::kill(id, SIGCONT);
  EXPECT_EQ(id_from(pool), id);
}

TEST_F(process_starts, a_worker_started_by_hand_says_so) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(serve([](std::string_view request) { return request; }), 64);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("only a seawall::process_pool can start"));
}

TEST_F(process_starts, what_a_worker_prints_goes_to_the_hosts_output_and_serve_returns) {
  testing::internal::CaptureStdout();
  const process_reply reply = ask(process_pool(one_worker("print")), "print during,");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "before,during,after 0");
  EXPECT_EQ(text_of(reply), "7");
}

TEST_F(process_starts, shutdown_waits_for_calls_and_kills_a_worker_that_lingers) {
  const process_pool pool(one_worker("linger"));
  const pid_t id = id_from(pool);
  const std::jthread call = in_thread([&] { EXPECT_EQ(text_of(ask(pool, "stop")), "continued"); });
  ASSERT_TRUE(eventually([&] { return status_has(id, "State:\tT"); }));
  const std::jthread other = in_thread([&] {
    EXPECT_TRUE(eventually([&] { return text_of(ask(pool, "id")) == "shut_down"; }));
    ::kill(id, SIGCONT);
  });
  pool.shutdown();
  EXPECT_TRUE(is_gone(id));
}

TEST_F(process_starts, a_call_in_flight_outlives_the_pool) {
  std::optional<process_pool> pool(one_worker());
  const pid_t id = id_from(*pool);
  const std::jthread other = in_thread([&] {
    EXPECT_TRUE(eventually([&] { return status_has(id, "State:\tT") && pool->snapshot().in_use == 1; }));
    pool.reset();
    ::kill(id, SIGCONT);
  });
  EXPECT_EQ(text_of(ask(*pool, "stop")), "continued");
}

#ifdef __cpp_exceptions
TEST_F(process_starts, bad_options_are_named) {
  const auto refusal = [](const process_pool_options& options) -> std::string {
    try {
      const process_pool pool(options);
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "accepted";
  };
  EXPECT_THAT(refusal({}), HasSubstr("process_pool.command is empty"));
  EXPECT_THAT(refusal({.command = {"a", std::string(1, '\0')}}), HasSubstr("null character"));
  EXPECT_THAT(refusal({.command = {"a"}, .workers = 0}),
              HasSubstr("process_pool.workers is 0; allowed: 1 to 1000"));
  EXPECT_THAT(refusal({.command = {"a"}, .max_queued = -1}), HasSubstr("process_pool.max_queued is -1"));
  EXPECT_THAT(refusal({.command = {"a"}, .max_wait = -1s}), HasSubstr("process_pool.max_wait is -1s"));
  EXPECT_THAT(refusal({.command = {"a"}, .max_message_bytes = 1U << 31U}), HasSubstr("bytes is 2147483648"));
  EXPECT_THAT(refusal({.command = {"a"}, .max_memory_bytes = 0}), HasSubstr("max_memory_bytes is 0"));
  EXPECT_THAT(refusal({.command = {"a"}, .max_calls = 0}), HasSubstr("max_calls is 0"));
  EXPECT_THAT(refusal({.command = {"a"}, .start_timeout = 0s}), HasSubstr("start_timeout is 0s"));
}
#endif

}  // namespace
}  // namespace seawall::test
