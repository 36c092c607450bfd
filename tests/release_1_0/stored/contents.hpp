// What the stored files hold, and one line of text for a message or a dead letter.
// Pinned: this file never changes. See tests/release_1_0/README.md.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <fstream>
#include <memory>
#include <seawall/adapters/sqlite.hpp>
#include <seawall/testing.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace release_1_0 {

using namespace std::chrono_literals;
using namespace std::string_literals;
using lines = std::vector<std::string>;

/// When the files were written.
inline constexpr seawall::wall_time written_at(1'893'456'000s);

inline const std::string text = "Größe, 値段, 🌊 and 'quotes'";

inline std::string every_byte() {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  return bytes;
}

inline std::shared_ptr<seawall::manual_clock> clock_at_writing() {
  auto clock = std::make_shared<seawall::manual_clock>();
  clock->set_wall_time(written_at);
  return clock;
}

inline std::ifstream open_stored(const std::string& name) {
  std::ifstream file(SUITE "/stored/" + name, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + name);
  return file;
}

inline std::string seconds_of(seawall::wall_time moment) {
  const seawall::duration since = moment - written_at;
  return since % 1s == 0s ? std::to_string(since / 1s) + 's' : std::to_string(since.count()) + "ns";
}

/// "id|payload|subject|priority|attempt|enqueued"
inline std::string line_of(const seawall::message& given) {
  return given.id + '|' + given.payload + '|' + given.subject + '|' + std::string(to_string(given.priority)) +
         '|' + std::to_string(given.attempt) + '|' + seconds_of(given.enqueued_at);
}

/// Each as its message's line, and "|reason|died|error".
inline lines lines_of(const std::vector<seawall::dead_letter>& letters) {
  lines all;
  for (const seawall::dead_letter& letter : letters) {
    all.push_back(line_of(letter.message) + '|' + std::string(to_string(letter.reason)) + '|' +
                  seconds_of(letter.died_at) + '|' + letter.error);
  }
  return all;
}

}  // namespace release_1_0
