#include "pool/sender.hpp"

#include <cstring>
#include <numeric>

#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

constexpr size_t kRoomForTags = 16;

/// Puts a step's actions into the command itself, if they fit.
void inline_actions(const DataSegment& data, Command& command) {
  const std::vector<Field>& fields = data.layout().actions;
  if (fields.size() != 1 || command.has(Command::kListed)) return;
  if (fields[0].row_bytes * command.count > command.actions.size()) return;
  // Copying a fixed size is quicker. It may read past the actions, but only into the first slot.
  std::memcpy(command.actions.data(), fields[0].row(data.segment().data(), command.first),
              command.actions.size());
  command.flags |= Command::kInline;
}

void list_rows(const Rows& rows, std::span<const uint32_t> positions, Pending& pending) {
  pending.command.flags |= Command::kListed;
  pending.payload.resize(positions.size_bytes());
  char* next = pending.payload.data();
  for (const uint32_t position : positions) {
    next = std::ranges::copy(bytes_of(rows[position]), next).out;
  }
}

}  // namespace

void check_arguments(const Rows& rows, const Arguments& arguments, uint32_t pool_size) {
  rows.require_within(pool_size);
  for (const size_t count : {arguments.seeds.size(), arguments.mask.size(), arguments.own.size(),
                             arguments.borrowed.size()}) {
    if (count == 0 || count == rows.size()) continue;
    throw Error(ErrorCode::kInvalidArgument, std::to_string(count) +
                                                 " seeds, options or flags came for " +
                                                 std::to_string(rows.size()) + " envs");
  }
  require(arguments.mask.empty() || rows.is_all(), "a mask goes with all of the envs");
  require(arguments.seed.value_or(0) <= UINT64_MAX - (pool_size - 1), "the seed is too large");
}

const std::vector<std::vector<uint32_t>>& Sender::group_by_worker(const Rows& rows) {
  for (std::vector<uint32_t>& positions : positions_) positions.clear();
  std::ranges::fill(scattered_, 0);
  const Assignment& assignment = supervisor_.assignment();
  rows.for_each_run([&](size_t position, Range run) {
    for (uint32_t env = run.first; env < run.end();) {
      const uint32_t worker = assignment.worker_of(env);
      const uint32_t count = std::min(run.end(), assignment.envs_of(worker).end()) - env;
      std::vector<uint32_t>& positions = positions_[worker];
      if (!positions.empty() && rows[positions.back()] + 1 != env) scattered_[worker] = 1;
      positions.resize(positions.size() + count);
      std::iota(positions.end() - count, positions.end(),
                static_cast<uint32_t>(position) + (env - run.first));
      env += count;
    }
  });
  return positions_;
}

void Sender::prepare(const Request& request) {
  const Rows& rows = request.rows;
  const Arguments& arguments = request.arguments;
  if (!releases_.empty()) releases_.post(supervisor_);
  if (!rows.is_all()) group_by_worker(rows);
  for (const auto& link : supervisor_.workers().links()) {
    const uint32_t worker = link->worker();
    const Range envs = link->envs();
    const std::vector<uint32_t>& listed = positions_[worker];
    const uint32_t count = rows.is_all() ? envs.count : static_cast<uint32_t>(listed.size());
    const auto position = [&](uint32_t i) { return rows.is_all() ? envs.first + i : listed[i]; };
    if (count == 0) continue;

    Pending& pending = link->new_command(request.command);
    pending.delivery = request.delivery;
    Command& command = pending.command;
    command.first = rows[position(0)];
    command.count = count;
    if (!rows.is_all() && scattered_[worker] != 0) list_rows(rows, listed, pending);
    if (request.actions != nullptr) inline_actions(*request.actions, command);
    if (!arguments.borrowed.empty()) {  // Saved states, which may be too many to copy as it grows.
      size_t bytes = arguments.shared.size() + kRoomForTags;
      const char* previous = nullptr;
      for (uint32_t i = 0; i < count; ++i) {
        const std::string_view own = arguments.borrowed[position(i)];
        bytes +=
            kRoomForTags + (std::exchange(previous, own.data()) == own.data() ? 0 : own.size());
      }
      os::reserve_large(pending.payload, bytes);
    }
    if (!arguments.empty()) {
      ArgumentWriter writer(pending.payload, arguments, envs,
                            request.globals_seed ? mix(*request.globals_seed, worker) : Seed());
      for (uint32_t i = 0; arguments.per_row() && i < count; ++i) writer.row(position(i));
    }
    if (request.rollout_steps != 0) {
      command.count = request.rollout_steps;
      pending.region = request.rollout_region;
    }
  }
}

void Sender::post(const Rows& rows) {
  ++posted_;
  WorkerSet& workers = supervisor_.workers();
  for (const uint32_t worker : workers.posting_order()) {
    if (rows.is_all() || !positions_[worker].empty()) workers.link(worker).post();
  }
  workers.transport().flush();
}

}  // namespace ringstep::internal
