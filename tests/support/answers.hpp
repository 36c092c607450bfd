// A verdict's kind and its separate answers as one line of text, since `==` compares only the kind.
#pragma once

#include <string>

#include "seawall/core/verdict.hpp"

namespace seawall::test {

inline std::string answers_of(verdict judged) {
  std::string text(to_string(judged.kind()));
  text += ':';
  if (judged.may_repeat()) text += " repeat";
  if (judged.blames_dependency()) text += " blame";
  if (judged.suggests_overload()) text += " overload";
  if (judged.maybe_applied()) text += " applied";
  if (judged.is_final_answer()) text += " final";
  if (detail::was_stopped_here(judged)) text += " stopped";
  return text;
}

}  // namespace seawall::test
