// Ways to say what a program written against the release relies on. None of them forbids a new overload, a
// new defaulted parameter, or a new field or enumerator at the end.
// Pinned: this file never changes. See tests/release_1_0/README.md.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <seawall/seawall.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

/// The expression compiles. It may come to return something.
#define COMPILES(...) static_assert(sizeof(std::type_identity<decltype(__VA_ARGS__)>) != 0)
#define COMPILES_NOEXCEPT(...) static_assert(noexcept(__VA_ARGS__))

#define GIVES(type, ...) static_assert(std::is_same_v<decltype(__VA_ARGS__), type>)
#define GIVES_NOEXCEPT(type, ...) \
  static_assert(std::is_same_v<decltype(__VA_ARGS__), type> && noexcept(__VA_ARGS__))

#define ENUMERATOR(type, name, number)                      \
  static_assert(static_cast<int>(type::name) == (number) && \
                seawall::to_string(type::name) == std::string_view(#name))

/// An aggregate starts with these fields, in this order.
#define FIELDS(type, ...)                        \
  TEST(fields_of, type) {                        \
    using aggregate = type;                      \
    field_walk<aggregate>().expect(__VA_ARGS__); \
  }

/// The name, the value that it has unless one is given, and the type.
#define FIELD(name, initial, ...) field<__VA_ARGS__>(#name, &aggregate::name, initial)

// NOLINTEND(bugprone-macro-parentheses)

namespace release_1_0 {

using namespace std::chrono_literals;
using namespace seawall;       // NOLINT(google-build-using-namespace): these files are lists of its names
using clock = seawall::clock;  // and not C's function

/// A value of that type, in an expression that is never evaluated.
template <class T>
T&& some() noexcept;

/// A field that is empty or null.
inline constexpr struct unset_t {
} unset;

/// A field that holds other options, whose defaults a test of their own compares.
inline constexpr struct nested_t {
} nested;

/// The waits of a call that keeps failing, with a fixed seed.
std::vector<duration> waits_of(const backoff& waits);

template <class Field, class Initial>
bool starts_as(const Field& value, const Initial& initial) {
  if constexpr (std::is_same_v<Initial, nested_t>) {
    return true;
  } else if constexpr (std::is_same_v<Field, backoff>) {
    return waits_of(value) == waits_of(initial);
  } else if constexpr (!std::is_same_v<Initial, unset_t>) {
    return value == Field(initial);
  } else if constexpr (requires { value.empty(); }) {
    return value.empty();
  } else if constexpr (requires { value.stop_possible(); }) {
    return !value.stop_possible();
  } else {
    return !value;
  }
}

template <class Field>
struct found_field {
  const char* name;
  std::size_t offset;
  bool has_its_default;
};

template <class Field, class Aggregate, class Initial>
found_field<Field> field(const char* name, Field Aggregate::* member, const Initial& initial) {
  const Aggregate made{};
  const auto offset = reinterpret_cast<const char*>(&(made.*member)) - reinterpret_cast<const char*>(&made);
  return {name, static_cast<std::size_t>(offset), starts_as(made.*member, initial)};
}

/// A field that is put between two others either moves the second, or fails to take its value by position.
template <class Aggregate>
class field_walk {
 public:
  template <class... Fields>
  void expect(const found_field<Fields>&... fields) {
    static_assert(std::is_aggregate_v<Aggregate> && requires { Aggregate{some<Fields>()...}; });
    (step(fields.name, fields.offset, fields.has_its_default, sizeof(Fields), alignof(Fields)), ...);
  }

 private:
  void step(const char* name, std::size_t offset, bool has_its_default, std::size_t size, std::size_t align) {
    if (offset != (end_ + align - 1) / align * align) ADD_FAILURE() << name << " has moved";
    if (!has_its_default) ADD_FAILURE() << name << " has another default";
    end_ = offset + size;
  }

  std::size_t end_ = 0;
};

// What users bring.

inline constexpr auto operation_of_nothing = [] { return 1; };
inline constexpr auto operation_of_context = [](context& /*ctx*/) { return 1; };
inline constexpr auto action = [] {};

struct users_gate {
  admission<int> acquire(const context& ctx);
  void complete(int permit, verdict result, const context& ctx);
};

/// The calls that every kind of pipeline takes.
template <class Pipeline>
constexpr bool takes_calls() {
  GIVES(int, some<const Pipeline&>().call(operation_of_nothing));
  GIVES(int, some<const Pipeline&>().call(operation_of_context, {.idempotent = false}));
  GIVES(outcome<int>, some<const Pipeline&>().try_call(operation_of_context));
  GIVES(outcome<int>, some<const Pipeline&>().try_call(operation_of_nothing, some<const call_options&>()));
  GIVES_NOEXCEPT(std::string_view, some<const Pipeline&>().name());
  return some_pipeline<Pipeline> && std::copyable<Pipeline> &&
         std::convertible_to<Pipeline, any_pipeline<int>>;
}

}  // namespace release_1_0
