// Other processes for a test. A child is this program again, running one role in place of the tests:
//
//     const role holder("holder", [](const std::vector<std::string>& arguments) { ... });  // at file scope
//     child running(holder, {address()});
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace durable {

struct role {
  using body = void (*)(const std::vector<std::string>& arguments);

  role(const char* given, body run) : name(given) { all()[name] = run; }

  static std::map<std::string, body>& all() {
    static std::map<std::string, body> roles;
    return roles;
  }

  std::string name;
};

/// In a child: sends its parent a line, whole or not at all.
inline void say(const std::string& text) {
  const std::string line = text + '\n';
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) _exit(3);
}

/// As `execv` takes them.
inline std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Killed when this is destroyed, or when the thread that started it dies.
class child {
 public:
  child(const role& part, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"durable_tests", "--role", part.name});
    const std::vector<char*> pointers = pointers_to(arguments);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) throw std::runtime_error("no pipe for a child");
    id_ = fork();
    if (id_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      execv("/proc/self/exe", pointers.data());
      _exit(127);
    }
    close(ends[1]);
    output_ = ends[0];
    if (id_ < 0) throw std::runtime_error("cannot fork");
  }

  child(const child&) = delete;
  child& operator=(const child&) = delete;

  ~child() {
    signal(SIGKILL);
    wait();
    close(output_);
  }

  void signal(int number) const {
    if (!status_) kill(id_, number);
  }

  /// Blocks until a signal has stopped it. False if it ends instead.
  [[nodiscard]] bool await_stop() const {
    siginfo_t seen{};
    waitid(P_PID, static_cast<id_t>(id_), &seen, WSTOPPED | WEXITED | WNOWAIT);
    return seen.si_code == CLD_STOPPED;
  }

  /// The next thing that it says. Nothing once it has ended.
  [[nodiscard]] std::optional<std::string> line() const {
    std::string text;
    for (char next = 0; read(output_, &next, 1) == 1; text += next) {
      if (next == '\n') return text;
    }
    return std::nullopt;
  }

  /// Its exit code, or minus the signal that ended it.
  int wait() {
    if (!status_) {
      int status = 0;
      waitpid(id_, &status, 0);
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }
    return *status_;
  }

 private:
  pid_t id_;
  int output_;
  std::optional<int> status_;
};

}  // namespace durable
