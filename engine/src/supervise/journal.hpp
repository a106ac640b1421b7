#pragma once

#include <map>
#include <memory>
#include <set>

#include "protocol/saved_state.hpp"
#include "transport/link.hpp"

namespace ringstep::internal {

/// What a replacement worker must get again. For each env that is its latest known state, and for
/// each key its latest setting, in the order in which the env got them.
class Journal {
 public:
  /// One request, which gave each of its envs a value or a state.
  struct Change {
    uint64_t order;  // from next_order()
    Command command;
    std::string key;  // of a setting
    Seed seed;
    std::string shared;
    std::shared_ptr<const StateList> states;  // of a kAdopt
  };
  using ChangePointer = std::shared_ptr<const Change>;

  /// One env's part of a setting.
  struct Setting {
    ChangePointer change;
    Seed seed;
    std::shared_ptr<const std::string> value;  // Envs that got the same bytes have one copy.
  };
  using Settings = std::map<std::pair<uint32_t, std::string>, Setting>;  // by env and key

  explicit Journal(uint32_t size) : states_(size) {}

  uint64_t next_order() { return count_++; }

  /// Copies a request's arguments, for keep(). `rows` are those of `arguments`, in its order.
  Settings settings_of(const Command& command, const std::string& key,
                       std::span<const uint32_t> rows, const Arguments& arguments);
  /// Takes all that it is given.
  void keep(Settings&& settings) noexcept;

  /// A Change for keep_state(). `context`: for EnvStates::set_context.
  static ChangePointer of_states(uint64_t order, std::shared_ptr<const StateList> states,
                                 std::string_view context, bool own_states);
  /// `entry` is the env's place in the change's states.
  void keep_state(uint32_t env, const ChangePointer& change, uint32_t entry) noexcept;
  /// A call has changed an env that cannot be saved.
  void note_lost_call(uint32_t env, std::string_view name) { lost_calls_[env].emplace(name); }

  /// Posts those of the link's envs. Returns the names of the calls that it cannot make up for.
  std::set<std::string> replay(Link& link);

 private:
  struct State {
    ChangePointer change;
    uint32_t entry = 0;
  };

  Settings settings_;
  std::vector<State> states_;  // by env
  std::map<uint32_t, std::set<std::string>> lost_calls_;
  uint64_t count_ = 0;
};

}  // namespace ringstep::internal
