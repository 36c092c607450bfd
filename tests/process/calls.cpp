// What becomes of a request, and what the pipeline makes of that.
#include <malloc.h>

#include "process/fixture.hpp"
#include "support/stop_source.hpp"

namespace seawall::test {
namespace {

using process_calls = process_test;

TEST_F(process_calls, any_bytes_go_both_ways_up_to_the_limit) {
  process_pool_options options = one_worker();
  options.max_message_bytes = 3'000'000;  // far more than a socket holds
  const process_pool pool(options);
  std::string bytes;
  for (int index = 0; index < 2'999'995; ++index) bytes += static_cast<char>(index % 251);
  for (const std::size_t size : {0U, 1U, 4074U, 4075U, 4076U, 4080U, 4081U, 2'999'995U}) {
    EXPECT_TRUE(ask(pool, "echo " + bytes.substr(0, size)).body == bytes.substr(0, size)) << size;
  }
  EXPECT_TRUE(ask(pool, {}).ok());
  EXPECT_EQ(ask(pool, "fill 3000000").body.size(), 3'000'000U);

  const process_reply request = ask(pool, "echo !" + bytes);
  EXPECT_EQ(text_of(request),
            "seawall: the request is 3000001 bytes; process_pool.max_message_bytes is 3000000");
  EXPECT_EQ(request.verdict(), verdict::ignored());
  const process_reply reply = ask(pool, "fill 3000001");
  EXPECT_THAT(text_of(reply), HasSubstr("' is 3000001 bytes"));
  EXPECT_EQ(reply.verdict(), verdict::permanent());
  EXPECT_EQ(pool.snapshot().started, 1U);
}

TEST_F(process_calls, a_crash_fails_one_call_and_says_how) {
  const process_pool pool(one_worker());
  const process_reply reply = ask(pool, crash_by(SIGSEGV));
  ASSERT_THAT(text_of(reply), HasSubstr("was killed by signal 11 (SIGSEGV)"));
  EXPECT_EQ(reply.error->code(), process_errc::crashed);
  EXPECT_EQ(reply.error->signal(), SIGSEGV);
  EXPECT_EQ(reply.verdict(), verdict::transient());
  EXPECT_EQ(pool.snapshot().started, 2U) << "it is replaced at once, and the request is not sent again";
  EXPECT_THAT(text_of(ask(pool, "exit 0")), HasSubstr("exited with status 0"));
  EXPECT_THAT(text_of(ask(pool, "scribble sixteen bytes or more")), HasSubstr("wrote stray bytes"));
  EXPECT_THAT(text_of(ask(pool, "scribble x")), HasSubstr("wrote stray bytes"));
  EXPECT_EQ(text_of(ask(pool, "echo well")), "well");
}

TEST_F(process_calls, the_deadline_and_cancellation_kill_the_worker) {
  const process_pool pool(one_worker());
  pid_t killed = id_from(pool);
  const process_reply late = hang(pool, [&](pid_t) { clock->advance(1h); });
  EXPECT_EQ(text_of(late), "timed_out");
  EXPECT_EQ(late.verdict(), verdict::transient());
  EXPECT_NE(id_from(pool), killed);
  EXPECT_TRUE(is_gone(killed));

  killed = id_from(pool);
  std::stop_source stop = new_stop_source();
  EXPECT_EQ(text_of(hang(pool, [&](pid_t) { stop.request_stop(); }, {.stop = stop.get_token()})),
            "cancelled");
  EXPECT_NE(id_from(pool), killed);
  EXPECT_TRUE(is_gone(killed));
}

TEST_F(process_calls, the_real_clock_ends_a_request_that_the_worker_does_not_read) {
  const process_pool pool(one_worker());
  const pid_t id = id_from(pool);
  ::kill(id, SIGSTOP);
  ASSERT_TRUE(eventually([&] { return status_has(id, "State:\tT"); }));
  const std::string request(8'000'000, ' ');
  timed = pipeline_builder("real").timeout(20ms).build();
  process_reply reply;
  while (reply.ok()) reply = ask(pool, request);  // on a busy machine, time can run out before the attempt
  EXPECT_EQ(text_of(reply), "timed_out");
  EXPECT_EQ(reply.verdict(), verdict::not_sent());
}

TEST_F(process_calls, a_worker_that_died_while_idle_costs_no_call) {
  const process_pool pool(one_worker());
  const pid_t first = id_from(pool);
  ::kill(first, SIGKILL);
  ASSERT_TRUE(
      eventually([&] { return !status_has(first, "Threads:") || status_has(first, "Threads:\t1\n"); }));
  ASSERT_TRUE(dies(first));
  const pid_t second = id_from(pool);
  EXPECT_NE(second, first);

  ::kill(second, SIGKILL);
  EXPECT_TRUE(eventually([&] { return is_gone(second) && pool.snapshot().started == 3; }))
      << "with no call made";
}

TEST_F(process_calls, a_workers_children_neither_answer_nor_hide_its_death_nor_outlive_it) {
  const process_pool pool(one_worker());
  if constexpr (!sanitized) {  // ThreadSanitizer does not bear a fork beside threads
    EXPECT_EQ(text_of(ask(pool, "both")), "from the worker");
  }
  const pid_t child = id_from(pool, "child");
  EXPECT_THAT(text_of(ask(pool, crash_by(SIGABRT))), HasSubstr("SIGABRT"));
  EXPECT_TRUE(dies(child));
}

TEST_F(process_calls, a_worker_is_replaced_after_its_last_call) {
  process_pool_options options = one_worker();
  options.max_calls = 2;
  const process_pool pool(options);
  const pid_t first = id_from(pool);
  EXPECT_EQ(id_from(pool), first);
  EXPECT_NE(id_from(pool), first);
  EXPECT_TRUE(is_gone(first));
}

TEST_F(process_calls, a_full_pool_queues_and_then_refuses) {
  process_pool_options options = one_worker();
  options.max_queued = 1;
  options.max_wait = 1s;
  const process_pool pool(options);
  const auto queue_and = [&](const std::function<void()>& then, const call_options& limits = {}) {
    const std::jthread other = in_thread([&] {
      EXPECT_TRUE(clock->await_waiters(1));
      then();
    });
    return text_of(ask(pool, "echo served", limits));
  };
  hang(pool, [&](pid_t id) {
    const auto overflow = [&] {
      EXPECT_EQ(pool.snapshot().queued, 1);
      EXPECT_EQ(text_of(ask(pool, "id")), "bulkhead_full");
      clock->advance(1s);
    };
    EXPECT_EQ(queue_and(overflow), "bulkhead_full");
    EXPECT_EQ(queue_and([&] { clock->advance(1ms); }, {.deadline = clock->now() + 1ms}), "timed_out");
    std::stop_source stop = new_stop_source();
    EXPECT_EQ(queue_and([&] { stop.request_stop(); }, {.stop = stop.get_token()}), "cancelled");
    EXPECT_EQ(queue_and([&] { ::kill(id, SIGKILL); }), "served");
  });
  EXPECT_EQ(pool.snapshot().in_use, 0);
}

TEST_F(process_calls, threads_get_their_own_replies_while_workers_crash) {
  process_pool_options options = one_worker();
  options.workers = 2;
  options.max_queued = 2;
  options.max_calls = 40;
  const process_pool pool(options);
  std::array<std::jthread, 4> threads;
  for (std::size_t number = 0; number < threads.size(); ++number) {
    threads[number] = in_thread([&, number] {
      for (std::size_t call = 0; call < 100; ++call) {
        const std::string text = std::to_string(number * 1000 + call);
        EXPECT_EQ(text_of(ask(pool, "echo " + text)), text);
        if (call % 50 == number) {
          EXPECT_THAT(text_of(ask(pool, "exit 9")), HasSubstr("status 9"));
        }
      }
    });
  }
}

TEST_F(process_calls, a_thousand_crashes_and_hangs_leave_nothing_behind) {
  const process_pool pool(one_worker());
  const auto suffer = [&](int pairs) {
    for (int pair = 0; pair < pairs; ++pair) {
      const pid_t id = id_from(pool);
      ASSERT_THAT(text_of(ask(pool, crash_by(SIGSEGV))), HasSubstr("SIGSEGV"));
      ASSERT_TRUE(is_gone(id));
      ASSERT_EQ(text_of(hang(pool, [&](pid_t) { clock->advance(1h); })), "timed_out");
    }
    EXPECT_TRUE(ask(pool, "id").ok());
  };
  suffer(5);
  const int descriptors = open_descriptors();
  const std::size_t heap = ::mallinfo2().uordblks;
  const int pairs = sanitized ? 15 : 500;  // a sanitizer is slow to start, and finds leaks itself
  suffer(pairs);
  EXPECT_EQ(pool.snapshot().started, 11U + 2U * pairs);
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_LT(::mallinfo2().uordblks, heap + 8'000) << "a leak takes at least 32 bytes a time";
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), 0) << "a zombie";
  EXPECT_EQ(clock->pending_timers(), 0U);
}

#ifdef __cpp_exceptions

TEST_F(process_calls, a_handlers_exception_comes_back_with_its_text) {
  const process_pool pool(one_worker());
  const process_reply reply = ask(pool, "throw no such font");
  ASSERT_THAT(text_of(reply), testing::EndsWith("' threw: no such font"));
  EXPECT_EQ(reply.error->code(), process_errc::threw);
  EXPECT_THAT(text_of(ask(pool, "throw_int")), HasSubstr("not a std::exception"));
  EXPECT_THAT(text_of(ask(pool, "throw " + std::string(9000, 'e'))),
              testing::EndsWith(": " + std::string(4096, 'e')));
  EXPECT_EQ(pool.snapshot().started, 1U);
}

TEST_F(process_calls, a_worker_that_runs_out_of_memory_is_replaced) {
  process_pool_options options = one_worker();
  options.max_memory_bytes = 200'000'000;
  if constexpr (!sanitized) {  // a sanitizer takes terabytes of address space
    const process_pool pool(options);
    const pid_t first = id_from(pool);
    EXPECT_TRUE(ask(pool, "fill 1000000").ok());
    EXPECT_THAT(text_of(ask(pool, "fill 300000000")), HasSubstr("threw: std::bad_alloc"));
    EXPECT_NE(id_from(pool), first);
  }
}

#endif

TEST(process_replies, made_by_hand_are_judged_by_their_fields) {
  EXPECT_EQ(process_reply{.body = "text"}.verdict(), verdict::success());
  EXPECT_EQ(process_reply{.error = process_error(process_errc::crashed, "gone")}.verdict(),
            verdict::transient());
}

}  // namespace
}  // namespace seawall::test
