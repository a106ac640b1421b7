// What a worker sends back besides its rows. A change here needs a new shm::kLayoutVersion.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/command.hpp"
#include "protocol/failure.hpp"
#include "protocol/range.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {

enum class RecordKind : uint16_t {
  kInfo,              // a dict; an empty one is not sent
  kValues,            // the parts of an observation that have no fixed size
  kFinalInfo,         // in kSameStep mode, the ending step's
  kFinalObservation,  // its tensors, each padded to 8 bytes, then its values
  kFailure,           // a step or a reset failed; see encode_failure
  kReply,
  kCallFailure,
  kSpec,
  kWorkerFailure,   // start-up or close failed
  kMessage,         // for the caller's binding, at once: a line of output, a log record, a finding
  kEndOfStep,       // in a rollout: a uint32, the step that the records before it belong to
  kRolloutFailure,  // the worker has left a rollout, through no fault of an env's
  kRestarted,       // this row stands in for a step that was lost with a worker
  kChangedState,    // a call may have changed the env: its state now, as a StateList
  kLostChange,      // the same for an env that cannot be saved: the call's name
  kSatOut,          // in a rollout: a uint32, the first step for which the env has no row
  kCount,
};

/// Precedes each message from a worker.
struct RecordHeader {
  uint64_t bytes;
  uint32_t row;
  RecordKind kind;
  uint16_t serial;
};

/// A header whose field `bytes` is the size of the body that follows it.
template <class Header>
struct Message {
  Header header;
  std::string_view body;
};
using Record = Message<RecordHeader>;

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// One item of an array that may not be aligned, and that must be long enough.
template <class T>
T item_at(std::string_view array, size_t index = 0) {
  T item{};
  std::copy_n(&array[index * sizeof item], sizeof item, reinterpret_cast<char*>(&item));
  return item;
}

/// Calls `visit(envs)` for each run of consecutive envs among a command's next `count` rows, from
/// `skip` on. The payload must be long enough for the rows that it lists.
template <class Visit>
void for_each_run(const Command& command, std::string_view payload, uint32_t count, Visit&& visit) {
  if (!command.has(Command::kListed)) return visit(Range{command.first + command.skip, count});
  for (uint32_t at = command.skip, end = at + count; at < end;) {
    Range run{item_at<uint32_t>(payload, at), 1};
    for (++at; at < end && item_at<uint32_t>(payload, at) == run.end(); ++at) ++run.count;
    visit(run);
  }
}

/// Takes the first message off `bytes`, if all of it is there.
template <class Header>
std::optional<Message<Header>> take_message(std::string_view& bytes) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  const auto header = item_at<Header>(bytes);
  if (header.bytes > bytes.size() - sizeof header) return std::nullopt;
  const Message<Header> message{header, bytes.substr(sizeof header, header.bytes)};
  bytes.remove_prefix(sizeof header + header.bytes);
  return message;
}

inline std::optional<Record> take_record(std::string_view& bytes) {
  return take_message<RecordHeader>(bytes);
}

/// Calls `visit(id)` for each remote object in an encoded info.
template <class Visit>
void for_each_remote(std::string_view info, Visit&& visit) {
  for (Decoder decoder(info); !decoder.done();) {
    const Token token = decoder.next();
    if (token.tag == Tag::kRemote) visit(static_cast<uint64_t>(token.integer));
  }
}

}  // namespace ringstep::internal
