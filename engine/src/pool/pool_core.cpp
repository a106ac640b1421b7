// PoolCore's life, and the way in: checking requests and posting commands.
#include "pool/pool_core.hpp"

#include <concurrentqueue.h>

#include "pool/action_writer.hpp"

namespace ringstep::internal {
namespace {

void check_arguments(const Rows& rows, const Arguments& arguments, uint32_t size) {
  for (const size_t count : {arguments.seeds.size(), arguments.mask.size(), arguments.own.size()}) {
    if (count == 0 || count == rows.size()) continue;
    throw Error(ErrorCode::kInvalidArgument, std::to_string(count) +
                                                 " seeds, options or flags came for " +
                                                 std::to_string(rows.size()) + " envs");
  }
  require(arguments.seed.value_or(0) <= UINT64_MAX - (size - 1), "the seed is too large");
}

/// The first seed of a reset of every env.
Seed seed_of_pool(const Rows& rows, const Arguments& arguments) {
  if (!rows.is_all() || std::ranges::count(arguments.mask, 0) > 0) return std::nullopt;
  const auto seeded = std::ranges::find_if(arguments.seeds, &Seed::has_value);
  return seeded != arguments.seeds.end() ? *seeded : arguments.seed;
}

std::vector<uint32_t> list_of(const Rows& rows) {
  std::vector<uint32_t> list(rows.size());
  for (size_t i = 0; i < list.size(); ++i) list[i] = rows[i];
  return list;
}

}  // namespace

struct PoolCore::Releases {
  moodycamel::ConcurrentQueue<std::pair<uint32_t, uint64_t>> queue;
};

PoolCore::Turn::Turn(PoolCore& core, bool anyway) : core_(core) {
  if (core.forked()) {
    throw Error(ErrorCode::kClosed,
                "the pool belongs to the process that forked this one; make a new pool here");
  }
  if (core.taken_.exchange(true, std::memory_order_acquire)) {
    throw Error(ErrorCode::kConcurrent,
                "the pool is in another call, and one thread drives it at a time");
  }
  if (anyway) return;
  try {
    if (!core.results_) throw Error(ErrorCode::kClosed, "the pool is closed");
    core.supervisor_->check();
  } catch (const Error&) {
    core.taken_.store(false, std::memory_order_release);  // As the destructor would.
    throw;
  }
}

PoolCore::PoolCore(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options) try
    : size_(size),
      releases_(std::make_unique<Releases>()),
      supervisor_(std::make_unique<Supervisor>(std::move(launch), size, std::move(options),
                                               static_cast<Listener&>(*this))),
      rows_(size),
      results_(supervisor_->finish_starting()),
      spec_(results_->spec()),
      uses_mailbox_(supervisor_->links() == 1 &&
                    results_->layout().slot.truncated().offset + size <= sizeof(shm::Mailbox)),
      positions_(supervisor_->links()),
      opened_(shm::Clock::now()) {
} catch (const shm::Refused& refused) {
  throw Error(ErrorCode::kResource, refused.what());
}

PoolCore::~PoolCore() {
  if (forked()) {
    std::ignore = supervisor_.release();  // The workers are the parent's.
    return;
  }
  try {
    close(std::nullopt);
  } catch (const std::exception& error) {
    supervisor_->warn(error.what());
  }
}

void PoolCore::close(Timeout timeout) {
  if (forked()) return;
  const Turn turn(*this, true);
  deadline_after(timeout);
  if (!results_) return;
  counts_ = stats(turn);
  closed_.store(true, std::memory_order_relaxed);
  const std::shared_ptr<void> cleanup(nullptr, [this](void*) { results_.reset(); });
  supervisor_->close(timeout);
}

Viewer PoolCore::new_viewer(AutoresetMode mode) {
  require(mode <= AutoresetMode::kDisabled, "there is no such autoreset mode");
  return {viewers_.fetch_add(1, std::memory_order_relaxed) + 1, mode};
}

void PoolCore::require_idle(const Rows& rows) {
  if (batch_.op != Op::kIdle) {
    throw Error(ErrorCode::kPending, std::string("a ") + name_of(batch_.op) +
                                         " is still pending: wait for it, or reset");
  }
  rows_.require_idle(rows);
}

void PoolCore::start_reset(const Turn&, Viewer viewer, const Rows& rows, const Arguments& arguments,
                           Delivery delivery) {
  require_idle(rows);
  check_arguments(rows, arguments, size_);
  const auto selected = [&](size_t i) { return arguments.mask.empty() || arguments.mask[i] != 0; };
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!selected(i)) rows_.require_driver(rows[i], viewer.id);
  }
  for (size_t i = 0; i < rows.size(); ++i) rows_.set_driver(rows[i], viewer.id);

  const Seed seed = seed_of_pool(rows, arguments);
  if (seed) supervisor_->set_seed(*seed);
  const bool seed_globals = supervisor_->options().seed_globals && !supervisor_->local();
  start({.op = Op::kReset}, viewer.id, rows, arguments, delivery, seed_globals ? seed : Seed());
}

void PoolCore::start_step(const Turn&, Viewer viewer, const Rows& rows,
                          std::span<const Actions> actions, std::span<const std::string> values,
                          Delivery delivery) {
  require_idle(rows);
  rows_.require_driver(rows, viewer.id);
  write_actions(*results_, rows, actions, dtypes_);
  start({.op = Op::kStep, .mode = viewer.mode}, viewer.id, rows, {.shared = dtypes_, .own = values},
        delivery, std::nullopt);
  counts_.steps += rows.size();
}

void PoolCore::start(Command command, uint32_t viewer, const Rows& rows, const Arguments& arguments,
                     Delivery delivery, Seed globals_seed) {
  if (delivery == Delivery::kBatch) {
    command.slot = static_cast<uint8_t>(results_->ring().free_slot());
    if (uses_mailbox_) command.flags |= Command::kMailbox;
    batch_ = {command.op, viewer, command.slot, size_};
  } else {
    // Their rows are disjoint, so all such commands share the slot that is always copied out.
    command.slot = shm::SlotRing::kReserve;
    if (delivery == Delivery::kQueue) command.flags |= Command::kStream;
    rows_.start(rows, delivery);
  }
  post(command, rows, arguments, delivery, globals_seed);
}

void PoolCore::group_by_worker(const Rows& rows) {
  for (std::vector<uint32_t>& positions : positions_) positions.clear();
  for (uint32_t i = 0; i < rows.size(); ++i) positions_[supervisor_->link_of(rows[i])].push_back(i);
}

void PoolCore::post(const Command& command, const Rows& rows, const Arguments& arguments,
                    Delivery delivery, Seed globals_seed) {
  if (has_releases_.load(std::memory_order_relaxed)) post_releases();
  if (!rows.is_all()) group_by_worker(rows);
  for (const uint32_t index : supervisor_->posting_order()) {
    Link& link = supervisor_->link(index);
    const std::vector<uint32_t>& listed = positions_[link.index()];
    const uint32_t count = rows.is_all() ? link.count() : static_cast<uint32_t>(listed.size());
    const auto position = [&](uint32_t i) { return rows.is_all() ? link.first() + i : listed[i]; };
    if (count == 0) continue;

    Pending& pending = link.blank(command.op);
    pending.delivery = delivery;
    pending.command = command;
    pending.command.first = rows[position(0)];
    pending.command.count = count;
    for (uint32_t i = 1; !rows.is_all() && i < count; ++i) {
      if (rows[position(i)] != pending.command.first + i) pending.command.flags |= Command::kListed;
    }
    for (uint32_t i = 0; pending.command.has(Command::kListed) && i < count; ++i) {
      pending.payload.append(bytes_of(rows[position(i)]));
    }
    if (command.op == Op::kStep) inline_actions(pending.command);
    if (!arguments.empty()) {
      write_shared(pending.payload, arguments,
                   globals_seed ? Seed(mix(*globals_seed, link.index())) : Seed());
      for (uint32_t i = 0; arguments.per_row() && i < count; ++i) {
        write_row(pending.payload, arguments, position(i));
      }
    }
    link.post();
  }
}

void PoolCore::inline_actions(Command& command) const {
  const std::vector<Field>& fields = results_->layout().actions;
  if (fields.size() != 1 || command.has(Command::kListed)) return;
  const size_t bytes = fields[0].row_bytes * command.count;
  if (bytes > command.actions.size()) return;
  // A fixed size copies quicker, and the slots lie behind the actions.
  std::memcpy(command.actions.data(),
              fields[0].row(results_->ring().segment().data(), command.first),
              command.actions.size());
  command.flags |= Command::kInline;
}

void PoolCore::plan(const Turn&, const Rows& rows, const Arguments& arguments, bool once) {
  rows_.require_valid(rows);
  check_arguments(rows, arguments, size_);
  post({.op = Op::kPlan, .flags = once ? uint8_t{Command::kOnce} : uint8_t{0}}, rows, arguments,
       Delivery::kNone);
  if (!once && supervisor_->options().max_restarts > 0) {
    supervisor_->journal().record(Op::kPlan, "", list_of(rows), arguments);
  }
}

void PoolCore::start_call(const Turn&, const Rows& rows, const Arguments& arguments) {
  rows_.require_valid(rows);
  check_arguments(rows, arguments, size_);
  group_by_worker(rows);
  Command command{.op = Op::kCall};
  command.serial = calls_.start(rows.size(), positions_);
  post(command, rows, arguments, Delivery::kNone);
}

std::vector<CallTable::Reply> PoolCore::set(const Turn& turn, const Rows& rows,
                                            const Arguments& arguments, const std::string& key) {
  start_call(turn, rows, arguments);
  if (supervisor_->options().max_restarts > 0) {
    // Before wait_call, which throws if the setting cost a worker its life. Others may have it.
    supervisor_->wait([&] { return calls_.finished(); }, shm::Time::max(),
                      Supervisor::Wake::kOnAny);
    std::vector<uint32_t> list = list_of(rows);
    for (size_t i = 0; i < list.size(); ++i) {
      if (!calls_.succeeded(i)) list[i] = Journal::kSkipped;
    }
    supervisor_->journal().record(Op::kCall, "." + key, list, arguments);
  }
  return wait_call(turn, std::nullopt);
}

void PoolCore::release_remote(uint32_t row, uint64_t id) {
  if (forked() || row >= size_) return;
  const moodycamel::ProducerToken token(releases_->queue);  // Dispatcher::Desk::submit says why.
  if (!token.valid() || !releases_->queue.enqueue(token, {row, id})) return;
  has_releases_.store(true, std::memory_order_release);  // Pairs with post_releases.
}

void PoolCore::post_releases() {
  has_releases_.exchange(false, std::memory_order_acquire);
  std::vector<std::string> ids(supervisor_->links());
  for (std::pair<uint32_t, uint64_t> item; releases_->queue.try_dequeue(item);) {
    ids[supervisor_->link_of(item.first)].append(bytes_of(item.second));
  }
  for (uint32_t index = 0; index < ids.size(); ++index) {
    if (ids[index].empty()) continue;
    supervisor_->link(index).blank(Op::kRelease).payload = ids[index];
    supervisor_->link(index).post();
  }
}

std::vector<int> PoolCore::worker_pids(const Turn&) {
  std::vector<int> pids;
  for (uint32_t index = 0; index < supervisor_->links(); ++index) {
    if (const Process* process = supervisor_->link(index).process()) pids.push_back(process->pid());
  }
  return pids;
}

Stats PoolCore::stats(const Turn&) const {
  Stats stats = counts_;
  if (!results_) return stats;
  stats.elapsed = Seconds(shm::Clock::now() - opened_).count();
  stats.wait_time = latency_.total_seconds();
  stats.latency_p50 = latency_.percentile_seconds(0.5);
  stats.latency_p99 = latency_.percentile_seconds(0.99);
  stats.latency_p999 = latency_.percentile_seconds(0.999);
  supervisor_->add_stats(stats);
  return stats;
}

}  // namespace ringstep::internal
