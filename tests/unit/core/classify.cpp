// The default verdict on a result, by its shape or by its trait.

#include <optional>
#include <system_error>
#include <version>
#ifdef __cpp_lib_expected
#include <expected>
#endif

#include "support/unit.hpp"

namespace seawall::test {
namespace {

struct status_shape {
  bool good;
  [[nodiscard]] bool ok() const { return good; }
};

struct expected_shape {
  bool good;
  [[nodiscard]] bool has_value() const { return good; }
  [[nodiscard]] int error() const { return 1; }
};

/// By its shape this would always be a success.
struct http_shape {
  int code;
  [[nodiscard]] bool ok() const { return true; }
};

}  // namespace
}  // namespace seawall::test

template <>
struct seawall::result_traits<seawall::test::http_shape> {
  static verdict classify(const test::http_shape& result) {
    return result.code < 400 ? verdict::success() : verdict::permanent();
  }
};

namespace seawall::test {
namespace {

template <class R>
verdict judged_as(R result) {
  return pipeline_builder("test").build().try_call([&]() -> R { return result; }).verdict();
}

TEST(default_verdicts, an_error_code_fails_when_set) {
  EXPECT_EQ(judged_as(std::error_code()), verdict::success());
  EXPECT_EQ(judged_as(std::make_error_code(std::errc::io_error)), verdict::transient());
}

TEST(default_verdicts, a_status_and_an_expected_are_judged_by_shape) {
  EXPECT_EQ(judged_as<const status_shape&>({true}), verdict::success());
  EXPECT_EQ(judged_as<const status_shape&>({false}), verdict::transient());
  EXPECT_EQ(judged_as(expected_shape{true}), verdict::success());
  EXPECT_EQ(judged_as(expected_shape{false}), verdict::transient());
}

TEST(default_verdicts, any_other_value_is_a_success_even_if_false_or_empty) {
  EXPECT_EQ(judged_as(false), verdict::success());
  EXPECT_EQ(judged_as(std::optional<int>()), verdict::success());
}

TEST(default_verdicts, a_trait_overrides_the_shape) {
  EXPECT_EQ(judged_as(http_shape{200}), verdict::success());
  EXPECT_EQ(judged_as(http_shape{501}), verdict::permanent());
}

TEST(default_verdicts, an_inner_outcome_passes_its_verdict_on) {
  const auto inner = pipeline_builder("inner").build();
  const work busy = [](context&) { return reply{"busy", verdict::not_sent(2s)}; };
  EXPECT_EQ(judged_as(inner.try_call(succeeding)), verdict::success());
  EXPECT_EQ(judged_as(inner.try_call(busy)), verdict::not_sent(2s));
}

#ifdef __cpp_lib_expected
TEST(default_verdicts, std_expected_fails_when_it_holds_an_error) {
  EXPECT_EQ(judged_as(std::expected<int, int>(0)), verdict::success());
  EXPECT_EQ(judged_as(std::expected<int, int>(std::unexpect, 0)), verdict::transient());
  EXPECT_EQ(judged_as(std::expected<void, int>()), verdict::success());
  EXPECT_EQ(judged_as(std::expected<void, int>(std::unexpect, 0)), verdict::transient());
}
#endif

}  // namespace
}  // namespace seawall::test
