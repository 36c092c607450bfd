// A temporary copy of seawall.json, for the script to edit as an operator would.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

namespace service {

class config_file {
 public:
  explicit config_file(const std::filesystem::path& original) {
    const int made = ::mkstemp(path_.data());
    if (made < 0) throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
    ::close(made);
    std::ostringstream text;
    text << std::ifstream(original).rdbuf();
    original_ = text.str();
    std::ofstream(path_) << original_;
  }

  config_file(const config_file&) = delete;
  config_file& operator=(const config_file&) = delete;
  ~config_file() { ::unlink(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// The file becomes the original with this one change.
  void edit(std::string_view from, std::string_view to) const {
    std::ofstream(path_) << std::string(original_).replace(original_.find(from), from.size(), to);
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "seawall-XXXXXX";
  std::string original_;
};

}  // namespace service
