#pragma once

#include "worker/autoreset.hpp"
#include "worker/command_rows.hpp"
#include "worker/load_meter.hpp"

namespace ringstep::internal {

/// Steps and resets a worker's envs, and counts each row as finished once it is whole. Lock-step
/// and first-ready commands differ only in how often it publishes.
class Stepper {
 public:
  /// `recovery_seed`: set in a replacement worker; see Autoreset.
  Stepper(RowWriter writer, Reporter& reporter, shm::Gauges& gauges, Seed recovery_seed);
  Stepper(const Stepper&) = delete;

  /// These two return how many rows are left. A first-ready command stops after a row whose records
  /// do not fit into the channel, since the caller would otherwise get it only after the next.
  uint32_t step(const CommandRows& rows);
  uint32_t reset(const CommandRows& rows);
  void plan(const CommandRows& rows);

 private:
  void take_as_running(const CommandRows& rows);
  template <class Work>
  uint32_t write_each(const CommandRows& rows, Work&& work);
  void finish(const Command& command, uint32_t env, uint32_t count);

  RowWriter writer_;
  Reporter& reporter_;
  Autoreset autoreset_;
  LoadMeter meter_;
};

}  // namespace ringstep::internal
