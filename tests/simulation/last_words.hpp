// Makes a crash, an abort or a sanitizer's report say which seed was being played.
#pragma once

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>

#if defined(__SANITIZE_ADDRESS__)
#define SEAWALL_TEST_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SEAWALL_TEST_ASAN
#endif
#endif

#ifdef SEAWALL_TEST_ASAN
extern "C" void __sanitizer_set_death_callback(void (*)());  // NOLINT(bugprone-reserved-identifier)
#endif

namespace simulation {

/// While one of these lives, the seed that it names is being played.
class last_words {
 public:
  explicit last_words(std::uint64_t seed) {
    install();
    std::snprintf(text.data(), text.size(),
                  "\nCrashed. To replay it: SEAWALL_FIRST_SEED=%llu SEAWALL_SCENARIOS=1 simulation_test\n",
                  static_cast<unsigned long long>(seed));
  }

  last_words(const last_words&) = delete;
  last_words& operator=(const last_words&) = delete;
  ~last_words() { text[0] = '\0'; }

 private:
  static void say() {
    [[maybe_unused]] const auto written =
        ::write(2, text.data(), static_cast<unsigned>(std::strlen(text.data())));
    text[0] = '\0';
  }

  static void on_signal(int number) {
    say();
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  static void install() {
    [[maybe_unused]] static const bool done = [] {
      std::signal(SIGABRT, on_signal);
#ifdef SEAWALL_TEST_ASAN
      __sanitizer_set_death_callback(say);  // it handles the other signals itself
#else
      for (const int number : {SIGSEGV, SIGILL, SIGFPE}) std::signal(number, on_signal);
#endif
      return true;
    }();
  }

  static inline std::array<char, 128> text{};
};

}  // namespace simulation
