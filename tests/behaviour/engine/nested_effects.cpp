// Effects travel up from a nested call, and priority travels down.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class nesting_fixture : public behaviour {
 protected:
  /// An attempt that makes a call of `inner`, and then ends as `then` whatever came of that.
  template <class Pipeline>
  script around(const Pipeline& policies, const script& inner, const call_options& options,
                const step& then) {
    return [=, this](context& ctx) {
      call_options nested = options;
      nested.parent = &ctx;
      static_cast<void>(try_call(policies, inner, nested));
      return then;
    };
  }

  script charge(const step& then) {
    return [this, then](context& /*ctx*/) { return ++charges, then; };
  }

  const call_options write{.idempotent = false};
  const pipeline<> bare = builder().build();
  const pipeline<retry> thrice = builder().retry().build();
  int charges = 0;
};

SEAWALL_BEHAVIOUR_SUITE(nested_effects, nesting_fixture);

TEST_P(nested_effects, the_parent_is_not_repeated_whatever_it_goes_on_to_return) {
  for (const verdict said : {verdict::transient(), verdict::not_sent(), verdict::again()}) {
    for (const step& inner : {succeeds(), fails()}) {
      const auto result = try_call(thrice, around(thrice, charge(inner), write, fails(said)));
      EXPECT_EQ(std::exchange(charges, 0), 1);
      EXPECT_EQ(result.why_stopped(), stop_reason::not_idempotent);
      EXPECT_TRUE(result.maybe_applied() && result.verdict().maybe_applied());
    }
  }
}

TEST_P(nested_effects, nor_is_any_ancestor_even_through_calls_that_succeed) {
  const script middle = around(bare, charge(succeeds()), write, succeeds());
  const script upper = around(thrice, middle, {}, succeeds());
  EXPECT_TRUE(try_call(thrice, around(bare, upper, {}, fails(verdict::not_sent()))).maybe_applied());
  EXPECT_EQ(charges, 1);
}

TEST_P(nested_effects, the_parents_own_key_does_not_cover_the_child) {
  static_cast<void>(
      try_call(thrice, around(bare, charge(succeeds()), write, fails()), {.idempotency_key = "k"}));
  EXPECT_EQ(charges, 1);
}

TEST_P(nested_effects, nor_does_a_key_that_the_childs_pipeline_makes_anew_for_each_call) {
  const auto keyed = builder().idempotency_keys().retry().build();
  static_cast<void>(try_call(thrice, around(keyed, charge(succeeds()), write, fails())));
  EXPECT_EQ(charges, 1);
}

TEST_P(nested_effects, a_failover_does_not_move_on) {
  static_cast<void>(try_call(builder().failover().build(), around(bare, charge(succeeds()), write, fails())));
  EXPECT_EQ(charges, 1);
}

TEST_P(nested_effects, a_child_that_is_safe_to_repeat_leaves_the_parent_free) {
  const step unsent = fails(verdict::not_sent());
  const call_options keyed{.idempotent = false, .idempotency_key = "k"};
  for (const script& plan :
       {around(bare, succeeds(), {}, unsent), around(bare, succeeds(), keyed, unsent),
        around(bare, unsent, write, unsent), around(bare, fails(verdict::again()), write, unsent)}) {
    const auto result = try_call(thrice, plan, write);
    EXPECT_EQ(result.attempts(), 3);
    EXPECT_FALSE(result.maybe_applied());
  }
}

TEST_P(nested_effects, one_attempt_may_make_several_writes) {
  const script one = around(bare, charge(succeeds()), write, succeeds());
  const script both = [&](context& ctx) { return one(ctx), one(ctx); };
  EXPECT_TRUE(try_call(thrice, both).ok());
  EXPECT_EQ(charges, 2);
}

TEST_P(nested_effects, an_outcome_that_is_passed_on_tells_of_its_effect_without_a_parent) {
  const script plan = [&](context& /*ctx*/) { return passing_on(try_call(bare, charge(fails()), write)); };
  EXPECT_EQ(try_call(thrice, plan).why_stopped(), stop_reason::not_idempotent);
  EXPECT_EQ(charges, 1);
}

TEST_P(nested_effects, priority_travels_down_unless_the_child_names_another) {
  for (const auto& [own, expected] :
       {std::pair(priority::normal, priority::low), {priority::high, priority::high}}) {
    restart();
    priority seen = priority::normal;
    const script leaf = [&](context& ctx) { return seen = ctx.priority(), succeeds(); };
    const script middle = around(bare, leaf, {.priority = own}, succeeds());
    static_cast<void>(try_call(bare, around(bare, middle, {}, succeeds()), {.priority = priority::low}));
    EXPECT_EQ(seen, expected);
    EXPECT_EQ(events.at(0).priority, expected);
  }
}

}  // namespace
}  // namespace seawall::test
