// What a caller asks of a worker. A change here needs a new shm::kLayoutVersion.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "ringstep/engine/autoreset_mode.hpp"
#include "shm/regions.hpp"

namespace ringstep::internal {

enum class Op : uint8_t {
  kIdle,          // never sent: the activity of a worker outside its envs
  kStart,         // load the envs' code, then build them; payload: a dict
  kBuild,         // never sent: the part of kStart that runs an env's constructor
  kAttach,        // map the data segment; payload: a dict
  kReset,         // payload, here and for the next three: listed rows, then Arguments
  kStep,          // has Arguments only for actions of another type than the spec's
  kSetAutoreset,  // sets the seed and keywords of automatic resets
  kCall,          // has a reply for each row
  kRelease,       // payload: the ids of remote objects
  kClose,
  kQueued,   // never sent: the activity of an env that waits for its turn to run
  kSave,     // a call whose replies each hold the states of many envs; see worker/states.hpp
  kCheck,    // a call that fails for each env that could not take its state
  kRestore,  // as kReset, with each row's SavedRow for its keywords
  kRollout,  // all of a worker's envs; `count` and `skip` are of steps. See rollout.hpp
  kPolicy,   // never sent: the part of kRollout that chooses actions
  kAdopt,    // a call that gives a replacement's envs their saved states, but no episode
};

inline const char* name_of(Op op) {
  switch (op) {  // clang-format off
    case Op::kStart: case Op::kAttach: return "start-up";
    case Op::kBuild: return "construction";
    case Op::kReset: return "reset";
    case Op::kStep: return "step";
    case Op::kCall: return "a call";
    case Op::kClose: return "close";
    case Op::kSave: return "snapshot";
    case Op::kCheck: case Op::kRestore: case Op::kAdopt: return "restore";
    case Op::kRollout: return "rollout";
    case Op::kPolicy: return "the policy";
    default: return "a wait";
  }  // clang-format on
}

/// Whether it reads its envs' rows of actions, and whether it gives each env a row in the slot.
/// These say what must be copied to and from another machine.
inline bool reads_actions(Op op) { return op == Op::kStep; }
inline bool writes_rows(Op op) { return op == Op::kStep || op == Op::kReset || op == Op::kRestore; }
/// Whether its results are replies, which Calls collects.
inline bool is_call(Op op) {
  return op == Op::kCall || op == Op::kSave || op == Op::kCheck || op == Op::kAdopt;
}

/// What a kCall asks of an env. The call's shared argument is the list that each comment shows.
/// A native env knows only the first two. A path is the attribute names that lead to an object.
enum class Verb : uint8_t {
  kGet,        // [name]
  kSet,        // [name] or [name, path], with the value in each row's own argument
  kHas,        // [name]
  kCall,       // [name, args, kwargs]: an attribute, called if it is callable
  kInvoke,     // [path, args, kwargs]
  kPeek,       // [path]: whether that is an env, a method or a value, and the value
  kApply,      // [function, args, kwargs]
  kIsWrapped,  // [a wrapper's class, or its name]
  kDescribe,   // []: spaces, metadata and render mode
  kCompare,    // [observation space, action space, exact observations, exact actions]
  kFetch,      // [the id of a remote object]
};

struct Command {
  enum Flag : uint8_t {
    kListed = 1,     // the payload lists the rows; otherwise they run from `first`
    kStream = 2,     // publish progress after each row, not only after the last
    kInline = 4,     // the actions are in `actions`, which saves a cache miss
    kMailbox = 8,    // the whole slot goes through the mailbox, which saves a cache miss
    kOnce = 16,      // a kSetAutoreset for the next automatic reset only
    kAnyState = 32,  // step also an env that was never reset, or that kDisabled would park
    kNoInfos = 64,   // a rollout whose infos nobody wants
    kHalted = 128,   // a rollout that nobody will read, so its remaining steps are left out
  };

  struct Call {
    uint16_t serial;  // so that a late reply is never taken for a later call's; 0 if none awaits it
    Verb verb;
    bool own_states;  // of a kAdopt: they were saved from these envs, and not restored into them
  };

  struct Rollout {
    shm::Extent region;
    uint32_t serial;  // never 0; see Control::halted
    bool has_policy;  // it writes the actions into the region; otherwise the caller has
  };

  Op op = Op::kIdle;
  AutoresetMode mode = AutoresetMode::kDisabled;
  uint8_t slot = 0;
  uint8_t flags = 0;
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t skip = 0;  // rows that this worker's predecessor had finished
  uint64_t payload_bytes = 0;
  union {
    alignas(8) std::array<std::byte, 32> actions{};
    Call call;
    Rollout rollout;
  };

  bool has(Flag flag) const { return (flags & flag) != 0; }
  /// What it adds to the barrier: its rows, or 1 if it has none.
  uint32_t units() const { return std::max(count, 1U) - skip; }
};

/// What a worker is doing, in one word, so that a crash or a hang names the culprit.
struct Activity {
  static constexpr uint32_t kEveryRow = ~0U;

  uint32_t row = kEveryRow;
  Op op = Op::kIdle;
  uint16_t serial = 0;  // tells an operation from one just like it that came before

  uint64_t word() const {
    return row | (uint64_t{static_cast<uint8_t>(op)} << 32) | (uint64_t{serial} << 48);
  }
  static Activity of(uint64_t word) {
    return {static_cast<uint32_t>(word), static_cast<Op>(word >> 32),
            static_cast<uint16_t>(word >> 48)};
  }
};

}  // namespace ringstep::internal
