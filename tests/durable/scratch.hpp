// A private directory, removed with its owner.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace durable {

struct scratch_directory {
  scratch_directory() {
    std::string name = std::filesystem::temp_directory_path() / "seawall.XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path = name;
  }
  scratch_directory(const scratch_directory&) = delete;
  scratch_directory& operator=(const scratch_directory&) = delete;
  ~scratch_directory() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

}  // namespace durable
