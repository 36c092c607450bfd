// Tells types apart without RTTI, also between a program and a plugin, which each have their own variables.
#pragma once

#include <cstddef>
#include <string_view>

#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

struct type_mark {
  std::string_view name;  ///< empty if another binary's type of this name would be another type
  std::size_t size;
  const void* binary;
};

/// Not const, so that no linker merges it with another.
SEAWALL_ONE_PER_BINARY inline char this_binary = 0;

template <class T>
constexpr std::string_view shared_name_of() noexcept {
#ifdef _MSC_VER
  constexpr std::string_view name = __FUNCSIG__;
#else
  constexpr std::string_view name = __PRETTY_FUNCTION__;
#endif
  // How compilers spell an unnamed namespace, an unnamed type, a lambda, and the function that a type is in.
  for (const std::string_view local :
       {"anonymous}", "anonymous ", "<unnamed", "(unnamed", "<lambda", "(lambda", ")::"}) {
    if (name.find(local) != std::string_view::npos) return {};
  }
  return name;
}

/// Compare the addresses of two with `same_type`. Not const, so that no linker merges two.
template <class T>
constinit inline type_mark type_tag{shared_name_of<T>(), sizeof(T), &this_binary};

/// Null is no type. Within one binary a type has one tag, so there the names do not matter.
inline bool same_type(const type_mark* a, const type_mark* b) noexcept {
  if (a == nullptr || b == nullptr) return false;
  return a == b || (a->binary != b->binary && !a->name.empty() && a->name == b->name && a->size == b->size);
}

}  // namespace seawall::detail
