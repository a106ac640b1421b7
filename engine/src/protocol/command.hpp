// What a caller and a worker say to each other. A change here needs a new shm::kLayoutVersion.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "ringstep/engine/autoreset_mode.hpp"
#include "ringstep/engine/error.hpp"

namespace ringstep::internal {

enum class Op : uint8_t {
  kIdle,     // never sent: the activity of a worker outside its envs
  kStart,    // load the envs' code, then build them; payload: a dict
  kBuild,    // never sent: the part of kStart that runs an env's constructor
  kAttach,   // map the data segment; payload: a dict
  kReset,    // payload, here and for the next three: listed rows, then Arguments
  kStep,     // has Arguments only for actions of another type than the spec's
  kPlan,     // arguments for automatic resets
  kCall,     // has a reply for each row
  kRelease,  // payload: the ids of remote objects
  kClose,
};

inline const char* name_of(Op op) {
  switch (op) {  // clang-format off
    case Op::kStart: case Op::kAttach: return "start-up";
    case Op::kBuild: return "construction";
    case Op::kReset: return "reset";
    case Op::kStep: return "step";
    case Op::kCall: return "a call";
    case Op::kClose: return "close";
    default: return "a wait";
  }  // clang-format on
}

struct Command {
  enum Flag : uint8_t {
    kListed = 1,   // the payload lists the rows; otherwise they run from `first`
    kStream = 2,   // arrive after each row, not only after the last
    kInline = 4,   // the actions are in `actions`, which saves a cache miss
    kMailbox = 8,  // the whole slot goes through the mailbox, which saves another
    kOnce = 16,    // a plan for the next automatic reset only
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
    uint16_t serial;  // of a call: a late reply is never taken for a later call's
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

  uint64_t word() const { return row | (uint64_t{static_cast<uint8_t>(op)} << 32); }
  static Activity of(uint64_t word) {
    return {static_cast<uint32_t>(word), static_cast<Op>(word >> 32)};
  }
};

enum class RecordKind : uint16_t {
  kInfo,              // a dict; an empty one is not sent
  kValues,            // the parts of an observation that have no fixed size
  kFinalInfo,         // in kSameStep mode, the ending step's
  kFinalObservation,  // its tensors, each padded to 8 bytes, then its values
  kFailure,           // a step or a reset failed; see encode_failure
  kReply,
  kCallFailure,
  kSpec,
  kWorkerFailure,  // start-up or close failed
  kCount,
};

/// Precedes each message from a worker.
struct RecordHeader {
  uint64_t bytes;
  uint32_t row;
  RecordKind kind;
  uint16_t serial;
};

struct Record {
  RecordHeader header;
  std::string_view body;
};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Takes the first record off `bytes`, if all of it is there.
inline std::optional<Record> take_record(std::string_view& bytes) {
  RecordHeader header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  std::copy_n(bytes.begin(), sizeof header, reinterpret_cast<char*>(&header));
  if (header.bytes > bytes.size() - sizeof header) return std::nullopt;
  const Record record{header, bytes.substr(sizeof header, header.bytes)};
  bytes.remove_prefix(sizeof header + header.bytes);
  return record;
}

std::string encode_failure(Op op, const EnvFailure& failure);
EnvError decode_failure(uint32_t row, std::string_view bytes);

/// The variable that tells a worker process its descriptors.
inline constexpr const char* kWorkerVariable = "RINGSTEP_WORKER";

}  // namespace ringstep::internal
