// What a model sees of the checker. Relacy stays behind this header, in checker.cpp: it is slow to compile,
// and it redefines `new`, `delete` and the memory orders.
//
// A model's threads are fibers that switch only at atomic steps. Its plain variables therefore need no
// synchronization, and show what has really happened so far.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace model {

/// Where a step was taken, for the history of a failing execution.
struct site {
  const char* file;
  unsigned line;

  static site here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {file, line};
  }
};

enum class order { relaxed, seq_cst };
enum class operation { exchange, add, bit_or, bit_and };

/// One of Relacy's 64-bit atomics.
class word {
 public:
  explicit word(std::uint64_t initial);
  word(const word&) = delete;
  word& operator=(const word&) = delete;
  ~word();

  [[nodiscard]] std::uint64_t load(order ordering, site at) const;
  void store(std::uint64_t value, order ordering, site at);
  std::uint64_t modify(operation change, std::uint64_t operand, order ordering, site at);
  bool compare_exchange(bool weak, std::uint64_t& expected, std::uint64_t desired, order ordering, site at);

 private:
  alignas(8) mutable std::array<std::byte, 64> storage_;
};

/// One of Relacy's mutexes.
class mutex {
 public:
  mutex();
  mutex(const mutex&) = delete;
  mutex& operator=(const mutex&) = delete;
  ~mutex();

  void lock(site at = site::here());
  void unlock(site at = site::here());

 private:
  alignas(8) std::array<std::byte, 64> storage_;
};

/// Counts from 0.
unsigned thread_index();

/// `limits::reconfigures`, of the scenario that is being searched.
bool options_change();

/// Fails this execution unless `holds`. weakened.cmake names the property that must catch each variant.
void expect(const char* property, bool holds, site at = site::here());

/// Made afresh for each execution. The constructor and `finish` run alone.
class scenario {
 public:
  virtual ~scenario() = default;
  virtual void run(unsigned thread) = 0;
  virtual void finish() = 0;
};

/// As a bound on preemptions: every interleaving.
inline constexpr unsigned unbounded = ~0U;

struct limits {
  unsigned threads = 2;      ///< 2 or 3
  unsigned preemptions = 2;  ///< every execution with at most this many is tried
  unsigned random_runs = 2000;
  bool takes_locks = false;   ///< so a stopped thread may hold the others up
  bool reconfigures = false;  ///< so each reading of an option is a step
};

struct plan {
  const char* name;
  std::unique_ptr<scenario> (*make)();
  limits search;
};

template <class Scenario, auto... Arguments>
std::unique_ptr<scenario> make() {
  return std::unique_ptr<scenario>(new Scenario(Arguments...));
}

/// Each model defines this.
std::span<const plan> plans();

}  // namespace model
