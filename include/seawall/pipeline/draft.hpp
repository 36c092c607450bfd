// What a builder has been given so far. Policies are made only when it builds, so that they get the
// pipeline's clock wherever that was named, and so that two pipelines built from it share none by accident.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "seawall/engine/making.hpp"
#include "seawall/engine/policy_stack.hpp"

namespace seawall::detail {

/// Copies share what they have in common, which never changes.
class draft {
 public:
  using maker = shared_object (*)(const void* options, const std::shared_ptr<clock>& time);

  explicit draft(std::string_view name);

  /// One more policy. `given` is its options, or with no `make`, its state.
  draft(const draft& earlier, const shared_object& given, maker make = nullptr);

  /// This draft's own, to change.
  pipeline_settings& settings();

  [[nodiscard]] std::shared_ptr<const policy_stack> build(std::size_t count) const;

 private:
  struct entry;

  void fill(const entry* last, std::size_t count, shared_object* states) const;

  shared<pipeline_settings> settings_;
  shared<entry> last_;
};

/// Not inline, so that `extern template` can leave the making of a policy to src.hpp.
template <class P>
draft with_new(const draft& earlier, const options_of<P>& options) {
  const auto make = [](const void* given, const std::shared_ptr<clock>& time) -> shared_object {
    return {new state_of<P>(construct<state_of<P>>(*static_cast<const options_of<P>*>(given), time)),
            [](void* state) { delete static_cast<state_of<P>*>(state); }};
  };
  return {earlier, share<options_of<P>>(options), make};
}

}  // namespace seawall::detail

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/pipeline/draft.ipp"
#endif
