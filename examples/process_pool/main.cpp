// Survive a library that crashes, spins and throws, by running it in worker processes.

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <stdexcept>
#include <string>
#include <string_view>

#include <seawall/adapters/fmt.hpp>
#include <seawall/process_pool.hpp>

using namespace std::chrono_literals;

namespace {

// Stands for a decoder that cannot be trusted with every file.
std::string make_thumbnail(std::string_view file) {
  if (file == "truncated.png") std::raise(SIGSEGV);
  for (volatile bool looping = file == "endless.gif"; looping;) {
  }
  if (file == "notes.txt") throw std::runtime_error("not an image");
  return "a thumbnail of " + std::string(file);
}

std::string placeholder(const seawall::outcome<std::string>& failed) {
  return fmt::format("a placeholder, since: {}", failed);
}

}  // namespace

int main(int argc, char** argv) {
  // The worker may be a program of its own. Here it is this one, with an argument.
  if (argc > 1 && std::string_view(argv[1]) == "--worker") {
    const rlimit no_core_dumps{};
    setrlimit(RLIMIT_CORE, &no_core_dumps);
    return seawall::serve(make_thumbnail);
  }

  const seawall::process_pool pool({.command = {argv[0], "--worker"}, .workers = 2});
  const auto thumbnails = seawall::pipeline_builder("thumbnails").fallback(placeholder).timeout(1s).build();

  for (const std::string_view file : {"cat.png", "truncated.png", "endless.gif", "notes.txt", "dog.png"}) {
    fmt::print("{}: {}\n", file,
               thumbnails.call([&](seawall::context& ctx) { return pool.invoke(ctx, file); }));
  }
  fmt::print("{} workers started, of which {} are left\n", pool.snapshot().started, pool.snapshot().workers);
}
