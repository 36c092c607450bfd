// The way through a per-key table: the key's entry is pinned, and its policy's own layer does the rest.
#pragma once

#include <array>
#include <cstddef>

#include "seawall/detail/key_text.hpp"
#include "seawall/engine/planner.hpp"

namespace seawall::detail {

template <class Table>
class keyed_layer : public pass_through {
  struct pinned_rule {
    static typename Table::state& of(const call_machine& call) noexcept {
      return call.state<Table>().rule(entry(call));
    }
  };

  using inner = layer_of<typename Table::state, void, pinned_rule>;

 public:
  struct memory {
    alignas(typename inner::memory) std::array<std::byte, sizeof(typename inner::memory)> of_inner;
    typename Table::index entry;
  };

  static step enter(call_machine& call) {
    if (!call.may_start()) return step::outward;
    const bool is_too_long = call.key().size() > longest_key;
    typename Table::index found = 0;
    if (!is_too_long && !call.guarded([&] { found = call.state<Table>().pin(call.key()); }))
      return step::outward;
    if (found == 0) {
      call.refuse({is_too_long ? errc::key_too_long : errc::table_full});
      return step::outward;
    }
    remember(call, found);
    return unpin_if_out(call, inner::enter(call));
  }

  static void adopt(call_machine& call, quick_note note) noexcept {
    remember(call, Table::entry_in(note));
    inner::adopt(call, note - Table::entry_in(note));
  }

  static step leave(call_machine& call) { return unpin_if_out(call, inner::leave(call)); }

  static bool withdraw(call_machine& call) noexcept { return inner::withdraw(call); }

  static step resume(call_machine& call, wake how) { return unpin_if_out(call, inner::resume(call, how)); }

 private:
  // The inner layer has the start of the memory.
  static void remember(call_machine& call, typename Table::index found) noexcept {
    call.remember(typename Table::index{found}, offsetof(memory, entry));
  }

  static typename Table::index entry(const call_machine& call) noexcept {
    return call.remembered<typename Table::index>(offsetof(memory, entry));
  }

  static step unpin_if_out(call_machine& call, step next) noexcept {
    if (next == step::outward) call.state<Table>().unpin(entry(call));
    return next;
  }
};

}  // namespace seawall::detail
