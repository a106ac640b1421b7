#include "worker/stepper.hpp"

namespace ringstep::internal {

Stepper::Stepper(EnvGroup& envs, RowWriter writer, Reporter& reporter, shm::Control& control,
                 const os::Handle& data_file, Seed recovery_seed, MakePolicy make_policy)
    : states_(envs.states()),
      writer_(std::move(writer)),
      reporter_(reporter),
      autoreset_(writer_, recovery_seed),
      meter_(control.gauges, writer_.envs()),
      rollouts_({envs.stepping(), writer_, autoreset_, reporter, meter_}, control.halted, data_file,
                std::move(make_policy)) {}

inline void Stepper::finish(const Command& command, uint32_t env, uint32_t count) {
  writer_.copy_flags(env, count);
  if (command.has(Command::kMailbox)) reporter_.post_mail(writer_.mailbox_slot());
  reporter_.finish(count);
}

template <class Work>
inline uint32_t Stepper::write_each(const CommandRows& rows, Work&& work) {
  const Command& command = rows.command();
  const bool one_by_one = command.has(Command::kListed) || command.has(Command::kStream);
  uint32_t left = command.units();
  rows.for_each_while([&](uint32_t env, const RowArguments& arguments) {
    work(env, arguments);
    if (!one_by_one) return true;
    finish(command, env, 1);
    // The worker publishes the last row, as it does every command's end.
    if (--left == 0 || !command.has(Command::kStream)) return true;
    reporter_.publish();
    return !reporter_.stalled();
  });
  if (one_by_one) return left;
  finish(command, command.first + command.skip - writer_.envs().first, left);
  return 0;
}

void Stepper::take_as_running(const CommandRows& rows) {
  rows.for_each([&](uint32_t env, const RowArguments& /*arguments*/) {
    autoreset_.take_as_running(env, rows.command().mode);
  });
}

uint32_t Stepper::step(const CommandRows& rows) {
  const Command& command = rows.command();
  writer_.begin(command);
  meter_.begin();
  if (command.has(Command::kAnyState)) take_as_running(rows);
  uint32_t left = 0;
  if (writer_.can_step_many() && rows.all()) {
    autoreset_.step_many(command.mode, rows.shared());
    finish(command, 0, command.count);
  } else {
    left = write_each(rows, [&](uint32_t env, const RowArguments& arguments) {
      autoreset_.step(env, command.mode, arguments);
      meter_.env_done(env);
    });
  }
  meter_.end(command.units() - left);
  return left;
}

uint32_t Stepper::reset(const CommandRows& rows) {
  writer_.begin(rows.command());
  return write_each(rows,
                    [&](uint32_t env, const RowArguments& own) { autoreset_.reset(env, own); });
}

uint32_t Stepper::restore(const CommandRows& rows) {
  writer_.begin(rows.command());
  bool begun = false;
  return write_each(rows, [&](uint32_t env, const RowArguments& own) {
    if (!std::exchange(begun, true) && states_ != nullptr) states_->set_context(own.shared);
    autoreset_.restore(env, own);
  });
}

void Stepper::plan(const CommandRows& rows) {
  rows.for_each([&](uint32_t env, const RowArguments& arguments) {
    autoreset_.plan(env, arguments, rows.command().has(Command::kOnce));
    reporter_.finish(1);
  });
}

}  // namespace ringstep::internal
