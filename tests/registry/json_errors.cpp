// A bad file: the error names the place and the cause.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "registry/fixture.hpp"
#include "seawall/adapters/json.hpp"

namespace seawall::test {
namespace {

/// With apostrophes for quotation marks, in the text and in the answer.
std::string fault_in(std::string text) {
  std::replace(text.begin(), text.end(), '\'', '"');
  try {
    (void)parse_json_config(text);
    return "none";
  } catch (const config_error& error) {
    std::string fault = std::string(error.path()) + " | " + std::string(error.problem());
    std::replace(fault.begin(), fault.end(), '"', '\'');
    return fault;
  }
}

void expect_faults(const std::string& before, const std::string& after, const std::string& path,
                   const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& [text, fault] : cases) {
    EXPECT_THAT(fault_in(std::string(before).append(text).append(after)),
                ::testing::StartsWith(path + fault));
  }
}

TEST(json_errors, in_a_policy) {
  expect_faults(
      "{'version': 1, 'pipelines': {'p': [{'retry': {}}, ", "]}}", "pipelines.p[1]",
      {
          {"{'retyr': {}}", ".retyr | is an unknown key; allowed: timeout, retry, "},
          {"{'retry': {'max_atempts': 3}}",
           ".retry.max_atempts | is an unknown key; allowed: max_attempts, backoff, "},
          {"{'retry': {'max_attempts': 3, 'Max_Attempts': 4}}", ".retry.Max_Attempts | is a duplicate key"},
          {"{'retry': {'max_attempts': '3'}}", ".retry.max_attempts | is '3'; expected a whole number"},
          {"{'retry': {'max_attempts': 2.5}}", ".retry.max_attempts | is 2.5; expected a whole number"},
          {"{'retry': {'max_attempts': 4294967299}}",
           ".retry.max_attempts | is 4294967299; that is out of range"},
          {"{'retry': {'max_attempts': 1e999}}", ".retry.max_attempts | is too large a number"},
          {"{'retry': {'max_attempts': 0}}", ".retry.max_attempts | is 0; allowed: 1 or more"},
          {"{'retry': {'retry_nested': 1}}", ".retry.retry_nested | is 1; expected true or false"},
          {"{'retry': {'budget': 'b'}}", ".retry.budget | is 'b', and nothing in shared has that name"},
          {"{'retry': {'budget': {'ratio': -1}}}", ".retry.budget.ratio | is -1; allowed: 0 to 100"},
          {"{'retry': {'backoff': {'kind': 'random'}}}",
           ".retry.backoff.kind | is 'random'; allowed: full_jitter, "},
          {"{'retry': {'backoff': {'wait': '1s'}}}",
           ".retry.backoff.kind | is missing; allowed: full_jitter, "},
          {"{'retry': {'backoff': {'kind': 'linear', 'base': '1s'}}}", ".retry.backoff.cap | is missing"},
          {"{'retry': {'backoff': {'kind': 'linear', 'base': '2s', 'cap': '1s'}}}",
           ".retry.backoff.cap | is 1s; allowed: 2s or more"},
          {"{'retry': []}", ".retry | is an array; expected an object"},
          {"{'timeout': 250}", ".timeout | is 250; a duration needs a unit"},
          {"{'timeout': {'limit': '250'}}", ".timeout.limit | is '250'; a duration needs a unit"},
          {"{'timeout': '1,5 s'}",
           ".timeout | is '1,5 s'; expected a number and one of ns, us, ms, s, min, h and d"},
          {"{'timeout': '0s'}", ".timeout | is 0s; allowed: 1ns or more"},
          {"{'timeout': {}}", ".timeout.limit | is missing"},
          {"{'rate_limit': {'permit': 5}}", ".rate_limit.permit | is an unknown key"},
          {"{'circuit_breaker': {'trip': {'window': 100}}}",
           ".circuit_breaker.trip.window | is 100; expected a duration"},
          {"{'circuit_breaker': {'trip': {'window': {'last_calls': 0}}}}",
           ".circuit_breaker.trip.window.last_calls | is 0; allowed: 1 to 100000"},
          {"{'circuit_breaker': {'trip': {'consecutive_failures': 3, 'threshold': 1}}}",
           ".circuit_breaker.trip.threshold | is an unknown key"},
          {"{'failover': {'circuit_breaker': {'probe_timeout': '0s'}}}",
           ".failover.circuit_breaker.probe_timeout | is 0s; allowed: 1ns or more"},
          {"{'per_key': {'bulkhead': {'max_concurrent': 0}}}",
           ".per_key.bulkhead.max_concurrent | is 0; allowed"},
          {"{'per_key': {'retry': {}}}", ".per_key | needs one of the keys circuit_breaker, bulkhead, "},
          {"{'per_key': {'bulkhead': {}, 'throttle': {}}}", ".per_key.throttle | is an unknown key"},
          {"{'cache': {'max_entries': 0}}", ".cache.max_entries | is 0; allowed: 1 to 1000000"},
          {"{'inject_faults': {'seed': -1}}", ".inject_faults.seed | is -1; expected a whole number, from 0"},
          {"{'retry': {}, 'timeout': '1s'}", " | has 2 keys; expected one, which names a policy"},
          {"'retry'", " | is 'retry'; expected a policy"},
          {"{'line\\nbreak': {}}", ".line?break | is an unknown key"},
      });
}

TEST(json_errors, in_the_defaults) {
  expect_faults("{'version': 1, 'pipelines': {'p': [{'retry': {}}, {'failover': {}}]}, 'defaults': {", "}}",
                "defaults.",
                {
                    {"'retry': {'max_attempts': 0}", "retry.max_attempts | is 0; allowed: 1 or more"},
                    {"'circuit_breaker': {'trip': {'threshold': 50}}",
                     "circuit_breaker.trip.threshold | is 50; allowed: above 0, up to 1"},
                    {"'retry': {'budget': {}}, 'retry_budget': {'recent_calls': 0}",
                     "retry_budget.recent_calls | is 0"},
                    {"'bulkhead': {'size': 1}", "bulkhead.size | is an unknown key"},
                    {"'use': 'x'", "use | is an unknown key"},
                });
}

TEST(json_errors, in_the_whole_file) {
  expect_faults(
      "", "", "",
      {
          {"", " | parse error at line 1, column 1: the text is empty"},
          {"{'version': 1,\r\n 'pipelines': {},\r\n}", " | parse error at line 3, column 1"},
          {"{'version': 1, 'pipelines': {'p': [{'ret", " | parse error at line 1"},
          {"{'version': 1, 'pipelines': {}}\n{}", " | parse error at line 2"},
          {"{'version': 1, 'pipelines': {}}\n" + std::string(1, '\0') + "{",
           " | parse error at line 2: a zero byte"},
          {"[]", " | the configuration is an array; expected an object"},
          {"{'pipelines': {}}", "version | is missing"},
          {"{'version': 2, 'novelty': 1}", "version | is 2; allowed: 1. The file is for a newer Seawall"},
          {"{'version': '1', 'pipelines': {}}", "version | is '1'; expected a whole number"},
          {"{'version': 1}", "pipelines | is missing"},
          {"{'version': 1, 'pipeline': {}}",
           "pipeline | is an unknown key; allowed: version, defaults, shared, pipelines"},
          {"{'version': 1, 'pipelines': {'p': [], 'p': []}}", "pipelines.p | is a duplicate key"},
          {"{'version': 1, 'pipelines': {'p': {'retry': {}}}}",
           "pipelines.p | is an object; expected an array of policies"},
          {"{'version': 1, 'pipelines': {'': []}}", "pipelines | has an entry with an empty name"},
          {"{'version': 1, 'pipelines': {'a\\tb': []}}",
           "pipelines.a?b | has a control character in its name"},
      });
}

TEST(json_errors, a_slip_of_the_hand_or_of_an_editor_is_named) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{'retry': {'max_attempts': 3,}}", "a trailing comma before this '}'; remove it"},
      {"{'retry': {}}, /* ] */ // }\n", "a trailing comma before this ']'; remove it"},
      {"{'retry': {}},, {'retry': {}}", "a comma too many; remove it"},
      {"{'retry': {}} {'retry': {}}", "a comma is missing before this"},
      {"{'retry': {'max_attempts': 3 'retry_nested': true}}", "a comma is missing before this"},
      {"{“retry”: {}}", "a curly quote (U+201C); write '"},
      {"{'timeout': ‘1s’}", "a curly quote (U+2018); write '"},
      {"{'timeout”: '1s'}", "this line has a curly quote (U+201D); write '"},
      {"{'timeout': '1s”}\n", "this line has a curly quote (U+201D); write '"},
      {"{«retry»: {}}", "an angled quote (U+00AB); write '"},
      {"{'retry':\u00a0{}}", "a no-break space (U+00A0); write an ordinary space, or none"},
      {"{'retry': {'max_attempts': 1\u202f000}}",
       "a no-break space (U+202F); write an ordinary space, or none"},
      {"\u200b{'retry': {}}", "an invisible character (U+200B); delete it"},
      {"\ufeff{'retry': {}}", "a byte order mark (U+FEFF); delete it"},
      {"{'retry'：{}}", "a full-width character (U+FF1A); write the ASCII one"},
      {"{'retry': {'max_attempts': −1}}", "a typographic minus (U+2212); write -"},
      {"\x1b[0m", "the character U+001B"},
      {"🌊", "the character U+1F30A"},
      {"{\x93retry\x94: {}}", "a byte that is not UTF-8; save the file as UTF-8"},
      {"{'timeout': '5 \xb5s'}", "a byte that is not UTF-8; save the file as UTF-8"},
      {"{'use': 'caf\xe9'}", "a byte that is not UTF-8; save the file as UTF-8"},
      {"```json", "a Markdown fence; delete this line"},
      {"{'retry': {}} // ", "the text ends before its brackets are closed"},
      {"# none\n", "a comment with #; write //"},
      {"{'retry' = {}}", "an equals sign; write :"},
      {"{'retry': {}};", "a semicolon; write ,"},
      {"{'throttle': {'min_pass_rate': 5%}}", "a percent sign; write 20% as 0.2"},
      {"{'throttle': {'ratio': 1,5}}", "a number in place of a key; write 0,5 as 0.5, and 1,000 as 1000"},
      {"{'timeout': 250ms}", "a letter after a number; a duration goes in quotes, as in '250ms'"},
      {"{timeout: '1s'}",
       "a word without quotes; only true, false and null have none, and are in lower case"},
      {"{'retry': {'retry_nested': True}}",
       "a word without quotes; only true, false and null have none, and are in lower case"},
  };
  for (const auto& [text, cause] : cases) {
    const std::string fault = fault_in("{'version': 1, 'pipelines': {'p':\n[" + text + "]}}");
    EXPECT_THAT(fault, ::testing::StartsWith(" | parse error at line ")) << text;
    EXPECT_THAT(fault, ::testing::EndsWith(": " + cause));
  }
  EXPECT_EQ(fault_in("｛｝"),
            " | parse error at line 1, column 2: a full-width character (U+FF5B); write the ASCII one");
  expect_config_error([] { (void)parse_json_config("{'version': 1}"); },
                      "parse error at line 1, column 2: a single quote; write \"");
  EXPECT_THAT(fault_in("{'version': ]"), ::testing::HasSubstr("unexpected ']'"));
}

TEST(json_errors, a_lookalike_inside_a_string_is_named) {
  const auto fault_of = [](const std::string& policy) {
    return fault_in("{'version': 1, 'shared': {'a b': {'retry': {}}}, 'pipelines': {'p': [" + policy + "]}}");
  };
  const auto names_it =
      ::testing::EndsWith(". There is a no-break space (U+00A0); write an ordinary space, or none");
  EXPECT_THAT(fault_of("{'timeout': '1.5\u00a0s'}"), names_it);
  EXPECT_THAT(fault_of("{'retry': {'max_attempts\u00a0': 3}}"), names_it);
  EXPECT_THAT(fault_of("{'use': 'a\u00a0b'}"), names_it);
  EXPECT_EQ(fault_of("{'use': 'a b'}"), "none");
  EXPECT_EQ(fault_in("{'version': 1, 'pipelines': {'a–b': [{'timeout': {}}]}}"),
            "pipelines.a–b[0].timeout.limit | is missing");
}

TEST(json_errors, a_message_is_utf8_wherever_the_text_is_cut_or_damaged) {
  const std::string good = "{'version': 1, /* é */ 'pipelines': {'é値🌊': [{'timeout': '5 µs'}]}}";
  ASSERT_EQ(fault_in(good), "none");
  for (std::size_t at = 0; at != good.size(); ++at) {
    for (const std::string& text :
         {good.substr(0, at), std::string(good).erase(at, 1), std::string(good).insert(at, "\xf0"),
          std::string(good).insert(at, "\\é"), std::string(good).insert(at, "'")}) {
      EXPECT_NO_THROW((void)nlohmann::json(fault_in(text)).dump()) << text;  // which takes only UTF-8
    }
  }
  EXPECT_STREQ(config_error("caf\xe9", "is \xf0\x9f").what(), R"(seawall: caf\xE9 is \xF0\x9F)");
}

TEST(json_errors, each_limit_is_exact) {
  const auto with_pipelines = [](int count, std::size_t name_size) {
    std::string text = "{'version': 1, 'pipelines': {'" + std::string(name_size, 'p') + "': []";
    for (int number = 1; number < count; ++number) text += ", '" + std::to_string(number) + "': []";
    return text + "}}";
  };
  std::string largest = with_pipelines(1000, 256);
  largest.resize(std::size_t{1} << 20U, ' ');
  EXPECT_EQ(fault_in(largest), "none");
  EXPECT_EQ(fault_in(largest + ' '), " | the configuration is larger than 1 MiB");
  EXPECT_EQ(fault_in(with_pipelines(1001, 1)), "pipelines | has more than 1000 entries");
  EXPECT_THAT(fault_in(with_pipelines(1, 257)),
              ::testing::EndsWith("has 257 bytes in its name; allowed: at most 256"));
  EXPECT_LT(fault_in(with_pipelines(1, 100'000)).size(), 1000U);
  EXPECT_THAT(fault_in(std::string(16, '[') + std::string(16, ']')),
              ::testing::EndsWith("expected an object"));
  EXPECT_THAT(fault_in(std::string(100'000, '[')), ::testing::EndsWith("[0] | is nested more than 16 deep"));
}

TEST(json_errors, a_file_that_cannot_be_read) {
  expect_config_error([] { (void)read_json_config(SEAWALL_FIXTURES "/none.json"); },
                      "cannot read " SEAWALL_FIXTURES "/none.json: No such file or directory");
  expect_config_error([] { (void)read_json_config(SEAWALL_FIXTURES); },
                      "cannot read " SEAWALL_FIXTURES ": Is a directory");
}

}  // namespace
}  // namespace seawall::test
