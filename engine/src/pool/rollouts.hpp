#pragma once

#include "pool/releases.hpp"
#include "pool/rollout_data.hpp"
#include "pool/row_table.hpp"

namespace ringstep::internal {

/// Gives rollouts their memory, and collects the one that is under way. It is a part of Deliveries,
/// for which a rollout is a lock-step command.
class Rollouts {
 public:
  Rollouts(Supervisor& supervisor, RowTable& table, Releases& releases)
      : supervisor_(supervisor), table_(table), releases_(releases) {}

  /// From open() to close() it can make rollouts.
  void open(std::shared_ptr<DataSegment> data);
  void close();

  /// Throws Error (kResource) unless one of so many steps would fit into memory.
  DataLayout require_room(uint64_t steps) const;
  /// The memory for one that may be started. It throws as that does.
  std::shared_ptr<RolloutData> make(uint64_t steps);
  uint32_t next_serial() { return serial_ = serial_ == UINT32_MAX ? 1 : serial_ + 1; }

  void begin(std::shared_ptr<RolloutData> rollout) noexcept { current_ = std::move(rollout); }
  bool under_way() const { return current_ != nullptr; }
  /// Has the workers leave out its remaining steps, so that it can only be dropped. The envs
  /// stop at just any step, and so need a reset.
  void halt();
  bool halted() const { return halted_; }
  /// Once all workers have finished it. It may be called again.
  std::shared_ptr<const RolloutData> result();
  /// `unread`: nobody has its Remotes.
  void retire(bool unread);

  void on_record(uint32_t worker, const Record& record);
  void on_lost(uint32_t worker, const Pending& pending);

 private:
  /// While so many are held, further results are copies, as batches are.
  static constexpr size_t kMostLent = 5;

  /// Once so many more are taken.
  bool may_lend(size_t more) const { return regions_->taken() + more <= kMostLent; }

  Supervisor& supervisor_;
  RowTable& table_;
  Releases& releases_;
  std::shared_ptr<DataSegment> data_;
  std::optional<shm::Regions> regions_;
  std::shared_ptr<RolloutData> current_;
  uint32_t serial_ = 0;
  bool halted_ = false;
};

}  // namespace ringstep::internal
