#include "worker/stepper.hpp"

namespace ringstep::internal {

Stepper::Stepper(EnvGroup& envs, RowWriter writer, Reporter& reporter, shm::Control& control,
                 const os::Handle& data_file, Seed recovery_seed, MakePolicy make_policy)
    : states_(envs.states()),
      writer_(std::move(writer)),
      reporter_(reporter),
      autoreset_(writer_, recovery_seed),
      loop_(writer_, autoreset_, control.gauges),
      rollouts_({envs.stepping(), writer_, autoreset_, reporter, loop_}, control.halted, data_file,
                std::move(make_policy)) {}

inline void Stepper::finish(const Command& command, uint32_t env, uint32_t count) {
  writer_.copy_flags(env, count);
  if (command.has(Command::kMailbox)) reporter_.post_mail(writer_.mailbox_slot());
  reporter_.finish(count);
}

template <class Write>
inline uint32_t Stepper::write_rows(const Command& command, Write&& write) {
  writer_.begin(command);
  const bool one_by_one = command.has(Command::kListed) || command.has(Command::kStream);
  uint32_t left = command.units();
  write([this, &command, &left, one_by_one](uint32_t env, uint32_t count) {
    if (!one_by_one) return true;
    finish(command, env, count);
    left -= count;
    // The worker publishes the last row, as it does every command's end.
    if (left == 0 || !command.has(Command::kStream)) return true;
    reporter_.publish();
    return !reporter_.stalled();
  });
  if (one_by_one) return left;
  finish(command, command.first + command.skip - writer_.envs().first, left);
  return 0;
}

template <class Work>
uint32_t Stepper::write_each(const CommandRows& rows, Work&& work) {
  return write_rows(rows.command(), [&](auto on_written) {
    rows.for_each_while([&](uint32_t env, const RowArguments& arguments) {
      work(env, arguments);
      return on_written(env, 1);
    });
  });
}

uint32_t Stepper::step(const CommandRows& rows) {
  const Command& command = rows.command();
  return write_rows(command, [&](auto on_written) { loop_.step(command, rows, on_written); });
}

uint32_t Stepper::reset(const CommandRows& rows) {
  return write_each(rows,
                    [&](uint32_t env, const RowArguments& own) { autoreset_.reset(env, own); });
}

uint32_t Stepper::restore(const CommandRows& rows) {
  bool begun = false;
  return write_each(rows, [&](uint32_t env, const RowArguments& own) {
    if (!std::exchange(begun, true) && states_ != nullptr) states_->set_context(own.shared);
    autoreset_.restore(env, own);
  });
}

void Stepper::set_autoreset(const CommandRows& rows) {
  rows.for_each([&](uint32_t env, const RowArguments& arguments) {
    autoreset_.set_arguments(env, arguments, rows.command().has(Command::kOnce));
    reporter_.finish(1);
  });
}

}  // namespace ringstep::internal
