// Runs a model's scenarios under Relacy, and prints how many executions each search tried.
//
//     MODEL [SCENARIO]           fails if any property breaks, and prints that execution step by step
//     MODEL SCENARIO PROPERTY    for a weakened variant: checks only that property, which must break
#include "model/checker.hpp"

#include <cstdio>
#include <sstream>
#include <string_view>
#include <thread>

// Otherwise each `delete` is a choice for the search to explore, and doubles its work.
#define RL_GC
#include <relacy/relacy.hpp>
#undef new
#undef delete

// The time window has a row for each core. What is explored must not depend on the machine.
unsigned std::thread::hardware_concurrency() noexcept {
  return 2;
}

namespace model {
namespace {

// Relacy replaces these with inline functions. A program that got only some of them would mix two heaps.
[[gnu::used]] const std::array<void* (*)(std::size_t), 2> allocators{::operator new, ::operator new[] };
[[gnu::used]] const std::array<void (*)(void*), 2> deallocators{::operator delete, ::operator delete[] };

enum class search {
  bounded,  // every execution within the bound on preemptions
  random,   // seeded by the run's number; the only search in which a weak compare-and-swap fails for nothing
  stopped,  // each thread in turn stops before each of its steps, until all the others have finished
};

constexpr const char* progress = "progress";

// Far more than any scenario needs: a thread that takes this many is waiting for another.
constexpr unsigned most_steps = 20'000;

struct session {
  const plan* current = nullptr;
  search kind = search::bounded;
  std::string_view only_property;
  std::string_view broken;
  std::uint64_t stops = 0;
};

struct execution {
  unsigned running = 0;  // zero while a scenario is being made or finished
  int stopped_thread = -1;
};

session checking;
execution state;

rl::debug_info info(site at) {
  return {"", at.file, at.line};
}

rl::memory_order relacy_order(order ordering) {
  return ordering == order::relaxed ? rl::mo_relaxed : rl::mo_seq_cst;
}

void maybe_stop(site at) {
  if (checking.kind != search::stopped || state.running < 2 || state.stopped_thread >= 0) return;
  if (rl::rand(2) != 0) return;
  ++checking.stops;
  state.stopped_thread = static_cast<int>(thread_index());
  rl::ctx().park_current_thread(false, false, false, info(at));
}

template <rl::thread_id_t Threads>
struct suite : rl::test_suite<suite<Threads>, Threads> {
  std::unique_ptr<scenario> subject;

  void before() {
    state = {};
    subject = checking.current->make();
    state.running = Threads;
  }

  void thread(unsigned index) {
    subject->run(index);
    if (--state.running == 1 && state.stopped_thread >= 0) {
      rl::ctx().unpark_thread(state.stopped_thread, false, RL_INFO);
    }
  }

  void after() { subject->finish(); }
};

/// Returns whether every execution passed.
bool explore(const plan& what, search kind) {
  checking = {.current = &what, .kind = kind, .only_property = checking.only_property, .broken = {}};
  rl::ostringstream history;
  rl::ostringstream discarded;
  rl::test_params params;
  params.output_stream = &history;
  params.progress_stream = &discarded;
  params.execution_depth_limit = most_steps;
  params.iteration_count = what.search.random_runs;
  params.search_type = kind == search::random ? rl::sched_random : rl::sched_bound;
  params.context_bound = kind == search::stopped ? 1 : what.search.preemptions;

  const bool passed =
      what.search.threads == 2 ? rl::simulate<suite<2>>(params) : rl::simulate<suite<3>>(params);
  const bool stuck =
      params.test_result == rl::test_result_livelock || params.test_result == rl::test_result_deadlock;
  if (stuck && state.stopped_thread >= 0) checking.broken = progress;
  if (!passed && checking.only_property.empty()) std::printf("\n%s", history.str().c_str());

  const unsigned long long tried = kind == search::stopped ? checking.stops : params.stop_iteration;
  constexpr std::array labels{"bounded", "random", "stopped"};
  std::printf(" %s %llu", labels.at(static_cast<std::size_t>(kind)), tried);
  return passed && tried > 0;
}

bool check(const plan& what) {
  std::printf("%s (%u threads, ", what.name, what.search.threads);
  if (what.search.preemptions == unbounded) {
    std::printf("every interleaving):");
  } else {
    std::printf("%u preemptions):", what.search.preemptions);
  }
  const bool passed = (what.search.takes_locks || explore(what, search::stopped)) &&
                      explore(what, search::bounded) && explore(what, search::random);
  std::printf("%s%s\n", passed ? "" : " BROKEN: ", passed ? "" : std::string(checking.broken).c_str());
  return passed;
}

using relacy_word = rl::atomic<std::uint64_t>;

template <class T, std::size_t Size>
T& object_in(std::array<std::byte, Size>& storage) {
  static_assert(sizeof(T) <= Size && alignof(T) <= 8);
  return *std::launder(reinterpret_cast<T*>(storage.data()));
}

}  // namespace

word::word(std::uint64_t initial) {
  new (storage_.data()) relacy_word(initial);
}

word::~word() {
  std::destroy_at(&object_in<relacy_word>(storage_));
}

std::uint64_t word::load(order ordering, site at) const {
  maybe_stop(at);
  return object_in<relacy_word>(storage_).load(relacy_order(ordering), info(at));
}

void word::store(std::uint64_t value, order ordering, site at) {
  maybe_stop(at);
  object_in<relacy_word>(storage_).store(value, relacy_order(ordering), info(at));
}

std::uint64_t word::modify(operation change, std::uint64_t operand, order ordering, site at) {
  maybe_stop(at);
  auto& cell = object_in<relacy_word>(storage_);
  const rl::memory_order how = relacy_order(ordering);
  if (change == operation::add) return cell.fetch_add(operand, how, info(at));
  if (change == operation::bit_or) return cell.fetch_or(operand, how, info(at));
  if (change == operation::bit_and) return cell.fetch_and(operand, how, info(at));
  return cell.exchange(operand, how, info(at));
}

bool word::compare_exchange(bool weak, std::uint64_t& expected, std::uint64_t desired, order ordering,
                            site at) {
  maybe_stop(at);
  auto& cell = object_in<relacy_word>(storage_);
  if (weak && checking.kind == search::random) {
    return cell.compare_exchange_weak(expected, desired, relacy_order(ordering), info(at));
  }
  return cell.compare_exchange_strong(expected, desired, relacy_order(ordering), info(at));
}

mutex::mutex() {
  new (storage_.data()) rl::mutex;
}

mutex::~mutex() {
  std::destroy_at(&object_in<rl::mutex>(storage_));
}

void mutex::lock(site at) {
  object_in<rl::mutex>(storage_).lock(info(at));
}

void mutex::unlock(site at) {
  object_in<rl::mutex>(storage_).unlock(info(at));
}

unsigned thread_index() {
  return rl::thread_index();
}

bool options_change() {
  return checking.current->search.reconfigures;
}

void expect(const char* property, bool holds, site at) {
  if (holds || (!checking.only_property.empty() && checking.only_property != property)) return;
  checking.broken = property;
  rl::ctx().fail_test(property, rl::test_result_user_assert_failed, info(at));
}

}  // namespace model

int main(int argc, char** argv) {
  const std::string_view scenario = argc > 1 ? argv[1] : "";
  const std::string_view must_break = argc > 2 ? argv[2] : "";
  model::checking.only_property = must_break;
  int checked = 0;
  for (const model::plan& what : model::plans()) {
    if (!scenario.empty() && scenario != what.name) continue;
    if (!model::check(what)) return !must_break.empty() && model::checking.broken == must_break ? 0 : 1;
    ++checked;
  }
  std::printf("Nothing broke in %d scenarios.\n", checked);
  return checked > 0 && must_break.empty() ? 0 : 1;
}
