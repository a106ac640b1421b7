#include "pool/view.hpp"

#include "worker/action_writer.hpp"

namespace ringstep::internal {
namespace {

/// The first env's seed, or the first that there is, in a reset of every env.
Seed seed_of_pool(const Rows& rows, const Arguments& arguments, uint32_t pool_size) {
  if (rows.size() != pool_size || std::ranges::count(arguments.mask, 0) > 0) return std::nullopt;
  Seed seed = arguments.seed;
  uint32_t lowest = pool_size;
  for (size_t i = 0; i < arguments.seeds.size(); ++i) {
    if (!arguments.seeds[i] || rows[i] > lowest) continue;
    lowest = rows[i];
    seed = arguments.seeds[i];
  }
  return seed;
}

}  // namespace

View::View(PoolCore& core, AutoresetMode mode) : core_(core), id_(core.new_view_id()), mode_(mode) {
  require(mode <= AutoresetMode::kDisabled, "there is no such autoreset mode");
}

void View::step_in_any_state(const Turn& turn) {
  step_past_endings();
  turn->table.set_driver(core_.all(), id_);
}

void View::check_reset(const Turn& turn, const Rows& rows, const Arguments& arguments) const {
  turn->calls.require_no_async();
  check_arguments(rows, arguments, core_.size());
  if (turn->table.drives_all(id_)) return;
  for (size_t i = 0; i < arguments.mask.size(); ++i) {
    // An env that the mask leaves out goes on with its episode, which must be this view's.
    if (arguments.mask[i] == 0) turn->table.require_driver(rows[i], id_);
  }
}

template <class Drop>
void View::post_reset(const Turn& turn, const Rows& rows, const Arguments& arguments,
                      Delivery delivery, Drop&& drop) {
  const Seed seed = seed_of_pool(rows, arguments, core_.size());
  // Without workers, the global generators are not ours to seed.
  const bool seed_globals = turn->supervisor.options().seed_globals && core_.num_workers() > 0;
  Sender::Request request{
      {.op = Op::kReset}, rows, arguments, delivery, seed_globals ? seed : Seed()};
  turn->deliveries.address(request.command, delivery);
  turn->sender.prepare(request);

  drop();
  turn->calls.drop();
  turn->table.set_driver(rows, id_);
  if (seed) turn->supervisor.set_seed(*seed);
  turn->deliveries.expect(request.command, id_, rows, delivery);
  turn->sender.post(rows);
}

void View::send_reset(const Turn& turn, const Rows& rows, const Arguments& arguments,
                      Delivery delivery) {
  turn->calls.require_no_async();
  turn->deliveries.require_idle(rows);
  check_reset(turn, rows, arguments);
  post_reset(turn, rows, arguments, delivery, [] {});
}

void View::send(const Turn& turn, const Rows& rows, const StepActions& actions, Delivery delivery) {
  turn->calls.require_no_async();
  turn->deliveries.require_idle(rows);
  turn->table.require_driver(rows, id_);
  const DataSegment& data = turn->deliveries.data();
  write_actions({data.spec(), data.layout(), data.segment().data()}, rows, actions.tensors,
                dtypes_);
  const Arguments arguments{.shared = dtypes_, .own = actions.values};
  const Command step{.op = Op::kStep, .mode = mode_, .flags = step_flags_};
  // With every member given, GCC does not first clear it with a slow `rep stos`.
  Sender::Request request{step, rows, arguments, delivery, std::nullopt, &data, 0, nullptr};
  turn->deliveries.address(request.command, delivery);
  turn->sender.prepare(request);

  turn->calls.drop();
  turn->deliveries.expect(request.command, id_, rows, delivery);
  turn->sender.post(rows);
}

Batch View::receive(const Turn& turn, size_t least, size_t most, Timeout timeout) {
  Batch batch = turn->deliveries.wait_any(least, most, timeout);
  shown_ = Delivery::kQueue;
  return batch;
}

void View::start_reset(const Turn& turn, const Arguments& arguments) {
  check_reset(turn, core_.all(), arguments);
  // An env that the mask leaves out must not stop at just any step of a rollout.
  if (std::ranges::count(arguments.mask, 0) == 0) turn->deliveries.rollouts().halt();
  turn->deliveries.wait_for_all();
  check_reset(turn, core_.all(), arguments);  // An env that the mask leaves out may have failed.
  post_reset(turn, core_.all(), arguments, Delivery::kBatch, [&] { turn->deliveries.drop_all(); });
}

void View::start_step(const Turn& turn, const StepActions& actions) {
  send(turn, core_.all(), actions, Delivery::kBatch);
}

Batch View::wait(const Turn& turn, Timeout timeout) {
  const Deliveries::LockStep& under_way = turn->deliveries.lock_step();
  if (under_way.view != id_ || under_way.op == Op::kRollout) {
    throw Error(ErrorCode::kNotPending, "there is no step or reset to wait for");
  }
  shown_ = Delivery::kBatch;
  return turn->deliveries.wait_lock_step(timeout);
}

void View::start_single_reset(const Turn& turn, uint32_t env, const Arguments& arguments) {
  const std::span<const uint32_t> rows(&env, 1);
  check_reset(turn, rows, arguments);
  // The result of an earlier call that was interrupted is dropped.
  const bool held = turn->table.held(env);
  if (held) {
    turn->deliveries.wait_rows(rows);
  } else {
    turn->deliveries.require_idle(rows);
  }
  post_reset(turn, rows, arguments, Delivery::kHeld, [&] {
    if (held) turn->deliveries.retire_rows(rows, true);
  });
  single_ = {env, Op::kReset};
}

void View::start_single_step(const Turn& turn, uint32_t env, const StepActions& actions) {
  send(turn, std::span<const uint32_t>(&env, 1), actions, Delivery::kHeld);
  single_ = {env, Op::kStep};
}

bool View::holds_single(const Turn& turn) const {
  if (single_.op == Op::kIdle || !turn->table.held(single_.env)) return false;
  const uint32_t driver = turn->table.driver(single_.env);
  return driver == id_ || driver == RowTable::kNobody;  // The second if it has failed.
}

bool View::single_step_pending(const Turn& turn) const {
  return single_.op == Op::kStep && holds_single(turn);
}

Batch View::wait_single(const Turn& turn) {
  Batch batch = turn->deliveries.wait_rows({&single_.env, 1});
  single_.ends = batch.done(0);
  shown_ = Delivery::kHeld;
  return batch;
}

bool View::is_still_shown(const Turn& turn) const {
  const Deliveries::LockStep& lock_step = turn->deliveries.lock_step();
  if (shown_ == Delivery::kBatch) return lock_step.view == id_ && lock_step.shown;
  if (shown_ == Delivery::kHeld) return holds_single(turn) && !turn->table.in_flight(single_.env);
  return shown_ == Delivery::kQueue;  // If its rows were dropped, it is empty now.
}

void View::take(const Turn& turn, bool unread) {
  if (!is_still_shown(turn)) return;
  const Delivery delivery = std::exchange(shown_, Delivery::kNone);
  if (delivery == Delivery::kBatch) return turn->deliveries.retire_lock_step(unread);
  if (delivery == Delivery::kQueue) return turn->deliveries.retire_ready_rows(unread);
  turn->deliveries.retire_rows({&single_.env, 1}, unread);
  const bool may_go_on = (step_flags_ & Command::kAnyState) != 0;
  if (single_.ends && !may_go_on) turn->table.set_driver(single_.env, RowTable::kNobody);
  single_.op = Op::kIdle;
}

void View::take_and_throw(const Turn& turn, const Batch& batch) {
  EnvErrors errors = batch.internals().errors().with(batch.internals().survivors());
  take(turn);
  throw std::move(errors);
}

void View::set_autoreset(const Turn& turn, const Rows& rows, const Arguments& arguments,
                         bool once) {
  check_arguments(rows, arguments, core_.size());
  const Command command{.op = Op::kSetAutoreset,
                        .flags = once ? uint8_t{Command::kOnce} : uint8_t{0}};
  turn->sender.prepare({command, rows, arguments});
  if (!once && turn->supervisor.restarts()) {
    Journal& journal = turn->supervisor.journal();
    journal.keep(journal.settings_of(command, "", rows.to_list(), arguments));
  }
  turn->sender.post(rows);
}

}  // namespace ringstep::internal
