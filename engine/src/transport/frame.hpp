// The bytes between a caller and the relay on another machine. A message, either way, is any number
// of frames. A reply has one byte more at its end: 1 if the node has unfinished commands.
// Numbers are little-endian. A change here needs a new shm::kLayoutVersion.
#pragma once

#include "protocol/rollout.hpp"
#include "transport/transport.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {

enum class FrameKind : uint16_t {
  // From the caller:
  kOpen,       // a NodeSetup; it comes first
  kTimeLimit,  // a value: seconds, or none
  kSpec,       // a value: the spec, from which the node lays out a data segment of its own
  kConnect,    // a Range: start a worker for these envs
  kCommand,    // a Command, a Delivery, the payload, and any rows of actions that it reads
  kKill,
  kHalt,  // see Link::halt_rollout
  // From the node:
  kRecord,    // a worker's record, with its header
  kProgress,  // a Progress, and any rows that were finished
  kFault,     // a worker has died, overrun its time or damaged memory; see encode_fault
  kLost,      // the same for the whole node
};

struct FrameHeader {
  uint64_t bytes = 0;
  uint32_t worker = 0;      // counted from the node's first
  uint16_t generation = 0;  // of that worker: frames from one that was replaced are dropped
  FrameKind kind{};
};
using Frame = Message<FrameHeader>;

struct NodeSetup {
  uint32_t version;
  Range envs;
  uint32_t workers;  // 0: the envs run in the relay's process
  Neighbours neighbours;
};

struct Progress {
  Load load;
  uint32_t units;  // of the worker's oldest command
  int process_id;  // 0 without one
};

/// Appends a frame whose body is what `write_body()` appends to `out`.
template <class WriteBody>
void append_frame(std::string& out, FrameHeader header, WriteBody&& write_body) {
  const size_t start = out.size();
  out.append(bytes_of(header));
  write_body();
  header.bytes = out.size() - start - sizeof header;
  std::memcpy(&out[start], &header, sizeof header);
}

/// Takes bytes off the front of a frame's body. Throws shm::Corrupt if it is too short.
inline std::string_view take_bytes(std::string_view& body, size_t count) {
  if (count > body.size()) throw shm::Corrupt("a message from another machine is cut short");
  return std::exchange(body, body.substr(count)).substr(0, count);
}

template <class T>
T take_item(std::string_view& body) {
  return item_at<T>(take_bytes(body, sizeof(T)));
}

/// The arrays that hold a command's actions or its results, in one side's data segment.
struct RowArrays {
  std::span<const Field> fields;
  std::byte* base;
  uint32_t first_row;  // the env whose row comes first

  /// These two copy the command's next `count` unfinished rows.
  void pack(const Pending& pending, uint32_t count, std::string& out) const {
    for_each_run(pending, count, [&](char* at, size_t size) { out.append(at, size); });
  }
  void unpack(const Pending& pending, uint32_t count, std::string_view& body) const {
    for_each_run(pending, count,
                 [&](char* at, size_t size) { take_bytes(body, size).copy(at, size); });
  }

 private:
  template <class Copy>
  void for_each_run(const Pending& pending, uint32_t count, Copy&& copy) const {
    const uint32_t run = pending.command.has(Command::kListed) ? 1 : count;
    for (uint32_t i = 0; i < count; i += run) {
      const uint32_t row = pending.row(pending.command.skip + i) - first_row;
      for (const Field& field : fields) {
        copy(reinterpret_cast<char*>(field.row(base, row)), run * field.row_bytes);
      }
    }
  }
};

/// The same for a rollout: one worker's rows, step after step, in one side's region.
class RolloutArrays {
 public:
  /// The region has the rows of `region_envs`.
  RolloutArrays(const Spec& spec, const Pending& pending, Range region_envs, Range own_envs)
      : pending_(pending),
        layout_(rollout_layout(spec, pending.command, region_envs.count)),
        rows_in_step_(region_envs.count),
        rows_{own_envs.first - region_envs.first, own_envs.count} {}

  /// Of all unfinished steps, unless a policy chooses them.
  template <class Copy>
  void copy_actions(Copy&& copy) const {
    const Command& command = pending_.command;
    if (command.rollout.has_policy) return;
    for_each(layout_.actions, pending_.region, std::max(command.skip, 1U), command.count, copy);
  }
  /// Of the next `count` unfinished steps, with their actions if a policy has chosen them.
  template <class Copy>
  void copy_results(uint32_t count, Copy&& copy) const {
    const uint32_t first = pending_.command.skip;
    for_each(layout_.slot.fields, pending_.region + layout_.first_slot, first, first + count, copy);
    if (!pending_.command.rollout.has_policy) return;
    for_each(layout_.actions, pending_.region, std::max(first, 1U), first + count, copy);
  }

  // What to copy with.
  static auto into(std::string& out) {
    return [&out](char* at, size_t size) { out.append(at, size); };
  }
  static auto out_of(std::string_view& body) {
    return [&body](char* at, size_t size) { take_bytes(body, size).copy(at, size); };
  }

 private:
  template <class Copy>
  void for_each(std::span<const Field> fields, std::byte* base, uint32_t first, uint32_t end,
                Copy& copy) const {
    for (size_t step = first; step < end; ++step) {
      for (const Field& field : fields) {
        copy(reinterpret_cast<char*>(field.row(base, step * rows_in_step_ + rows_.first)),
             rows_.count * field.row_bytes);
      }
    }
  }

  const Pending& pending_;
  DataLayout layout_;
  uint32_t rows_in_step_;
  Range rows_;
};

struct Fault {
  Error error;
  Activity activity;
};

inline std::string encode_fault(const Fault& fault) {
  const std::optional<uint32_t> env = fault.error.env_index();
  return encode(Value::List{static_cast<int>(fault.error.code()), fault.error.what(),
                            env ? Value(*env) : Value(), fault.activity.word()});
}

inline Fault decode_fault(std::string_view bytes) {
  const Value::List parts = decode(bytes).as<Value::List>();
  std::optional<uint32_t> env;
  if (!parts.at(2).is_none()) env = parts[2].as<int64_t>();
  return {{static_cast<ErrorCode>(parts[0].as<int64_t>()), parts[1].as<std::string>(), env},
          Activity::of(parts.at(3).as<int64_t>())};
}

}  // namespace ringstep::internal
