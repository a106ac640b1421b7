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

inline void Stepper::finish(const Command& command, Range envs) {
  writer_.copy_flags(envs.first, envs.count);
  if (command.has(Command::kMailbox)) reporter_.post_mail(writer_.mailbox_slot());
  reporter_.finish(envs.count);
}

template <class Write>
inline uint32_t Stepper::write_rows(const CommandRows& rows, Write&& write) {
  const Command& command = rows.command();
  writer_.begin(command);
  // Envs that step together are also reset together. Otherwise the rows of several workers would
  // mingle in the caller's first batches, and no later send would name a worker's whole group.
  const bool streams = command.has(Command::kStream) && !writer_.steps_together(rows.size());
  uint32_t left = rows.size();
  write([this, &command, &left, streams](uint32_t env) {
    if (!streams) return true;
    finish(command, {env, 1});
    // The worker publishes the last row, as it does every command's end.
    if (--left == 0) return true;
    reporter_.publish(Reporter::Ring::kIfWanted);
    return !reporter_.stalled();
  });
  if (streams) return left;
  rows.for_each_run([&](Range run) { finish(command, run); });
  return 0;
}

template <class Work>
uint32_t Stepper::write_each(const CommandRows& rows, Work&& work) {
  return write_rows(rows, [&](auto on_written) {
    rows.for_each_while([&](uint32_t env, const RowArguments& arguments) {
      work(env, arguments);
      return on_written(env);
    });
  });
}

uint32_t Stepper::step(const CommandRows& rows) {
  return write_rows(rows, [&](auto on_written) { loop_.step(rows.command(), rows, on_written); });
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
