#include "worker/states.hpp"

#include <set>
#include <thread>

namespace ringstep::internal {
namespace {

/// One reply for all envs would pass through several buffers of its size, each with fresh pages.
constexpr size_t kPartBytes = shm::kChannelBytes / 2;

/// Calls `work(env, arguments)` for each row, and says whether none has failed.
template <class Work>
bool for_each_state(const CommandRows& rows, Reporter& reporter, Work&& work) {
  const Command& command = rows.command();
  bool all_succeeded = true;
  rows.for_each([&](uint32_t env, const RowArguments& arguments) {
    const uint32_t row = rows.envs().first + env;
    reporter.set_activity(command.op, row);
    try {
      work(env, arguments);
    } catch (const std::exception&) {
      reporter.send_failure(row, RecordKind::kCallFailure, command.call.serial);
      all_succeeded = false;
    }
  });
  reporter.finish(command.units());
  return all_succeeded;
}

}  // namespace

void save_states(const CommandRows& rows, EnvStates* states, const Autoreset& autoreset,
                 Reporter& reporter, std::string& reply) {
  const Command& command = rows.command();
  std::optional<StateListWriter> list;
  std::set<std::string_view> sent;  // the keys of attachments
  bool begun = false;
  const auto send = [&] {
    list->finish();
    list.reset();
    reporter.send(command.first, RecordKind::kReply, reply, command.call.serial);
    shm::recycle(reply);
  };
  const bool all_succeeded =
      for_each_state(rows, reporter, [&](uint32_t env, const RowArguments& given) {
        EnvStates& envs = require_states(states);
        if (!std::exchange(begun, true)) envs.set_context(given.shared);
        if (!list) list.emplace(reply);
        list->begin(rows.envs().first + env, envs.kind(env));
        SavedRow row = autoreset.saved(env);
        std::string once, standing;
        if (row.once) row.once->keywords = once = envs.portable(row.once->keywords);
        if (row.standing) row.standing->keywords = standing = envs.portable(row.standing->keywords);
        write_row_head(reply, row);
        const std::span<const Attachment> attachments = envs.save(env, reply);
        list->refer_to(attachments);
        for (const Attachment& attachment : attachments) {
          if (sent.insert(attachment.key).second) list->attach(attachment);
        }
        list->end();
        if (reply.size() < kPartBytes) return;
        send();
        // A caller that shares this core must empty the channel, or the replies pile up in here.
        if (!reporter.flush()) std::this_thread::yield();
      });
  if (all_succeeded && list) send();
  shm::recycle(reply);
}

void check_states(const CommandRows& rows, EnvStates* states, Reporter& reporter) {
  std::vector<std::string_view> kinds;
  for_each_state(rows, reporter, [&](uint32_t env, const RowArguments& given) {
    EnvStates& envs = require_states(states);
    if (kinds.empty()) {
      Decoder shared(given.shared);
      envs.set_context(shared.next(Tag::kBytes).bytes);
      while (!shared.done()) kinds.push_back(shared.next(Tag::kBytes).bytes);
    }
    const std::string_view kind = kinds.at(given.seed.value_or(0));
    if (!envs.takes(env, kind)) {
      throw EnvRaised(FailureKind::kValueError, "the snapshot is of another env. This one is " +
                                                    envs.kind(env) + ", and that was " +
                                                    std::string(kind));
    }
    if (given.own.empty()) return;
    const SavedRow row = read_saved_row(given.own);
    // If this worker cannot read the keywords of automatic resets, it says so now, and not then.
    if (row.once) envs.portable(row.once->keywords);
    if (row.standing) envs.portable(row.standing->keywords);
    envs.check_state(env, {row.state, given.attached});
  });
}

void adopt_states(const CommandRows& rows, EnvStates* states, Reporter& reporter) {
  if (states != nullptr) states->set_context(rows.shared());
  for_each_state(rows, reporter, [&](uint32_t env, const RowArguments& given) {
    require_states(states).adopt(env, {read_saved_row(given.own).state, given.attached},
                                 rows.command().call.own_states);
  });
}

void report_change(uint32_t env, uint32_t row, uint16_t serial, EnvGroup& envs,
                   Reporter& reporter) {
  const std::string name = envs.calls().changing_call();
  if (name.empty()) return;
  reporter.set_activity(Op::kSave, row);
  std::string bytes;
  try {
    EnvStates& states = require_states(envs.states());
    StateListWriter list(bytes);
    states.set_context({});
    list.begin(row, states.kind(env));
    write_row_head(bytes, {});
    const std::span<const Attachment> attachments = states.save(env, bytes);
    list.refer_to(attachments);
    list.end();
    for (const Attachment& attachment : attachments) list.attach(attachment);
    list.finish();
  } catch (const std::exception&) {
    return reporter.send(row, RecordKind::kLostChange, name, serial);
  }
  reporter.send(row, RecordKind::kChangedState, bytes, serial);
}

}  // namespace ringstep::internal
