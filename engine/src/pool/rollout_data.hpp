// The memory behind a Rollout.
#pragma once

#include <map>

#include "pool/data_segment.hpp"

namespace ringstep::internal {

/// The records of a rollout, by step.
class RolloutRecords {
 public:
  explicit RolloutRecords(uint32_t workers) : bytes_(workers), closed_(workers) {}

  /// If it throws, it has added nothing.
  void add(uint32_t worker, const Record& record);
  /// Drops what a lost worker has said of this step and later ones.
  void forget(uint32_t worker, uint32_t step);
  /// After the last add().
  void sort();

  /// Calls `visit(step, record)` for those of the steps from `first` to before `end`, in the order
  /// of steps and then of workers.
  template <class Visit>
  void for_each(uint32_t first, uint32_t end, Visit&& visit) const {
    auto piece = std::ranges::lower_bound(pieces_, first, {}, &Piece::step);
    for (; piece != pieces_.end() && piece->step < end; ++piece) {
      auto rest = std::string_view(bytes_[piece->worker]).substr(piece->offset, piece->bytes);
      while (const std::optional<Record> record = take_record(rest)) visit(piece->step, *record);
    }
  }

 private:
  /// One worker's records of one step.
  struct Piece {
    uint32_t step;
    uint32_t worker;
    size_t offset;
    size_t bytes;
  };

  std::vector<std::string> bytes_;  // for each worker
  std::vector<size_t> closed_;      // how many of those belong to pieces
  std::vector<Piece> pieces_;
};

/// Steps count as in protocol/rollout.hpp: 0 is the observation at the start.
struct RolloutData {
  uint32_t envs() const { return static_cast<uint32_t>(owner->all_ids().size()); }
  /// The rows of one of `layout.slot.fields`, from a step on.
  std::byte* rows(const Field& field, uint32_t step) const {
    return field.row(memory.get() + layout.first_slot, size_t{step} * envs());
  }
  /// The rows of one of `layout.actions`, from step 1 on.
  std::byte* action_rows(const Field& field) const { return field.row(memory.get(), envs()); }
  /// One step as a batch, which shares the memory. The row of an env that sits out has a kFailure.
  Batch batch(uint32_t step) const;
  /// Writes a flag for each row from step 1 on; see Rollout::valid.
  void find_valid(uint8_t* valid) const;
  /// For a CallerRollout: copies a step in. Steps come in order, and the latest may come again. A
  /// step in which an env failed becomes the last.
  void put(uint32_t step, const BatchData& batch, bool infos);
  /// Zeroes the rows that no env has written.
  void clear_missing_rows() const;
  bool sits_out(uint32_t env, uint32_t step) const {
    const auto found = sat_out.find(env);
    return found != sat_out.end() && step >= found->second;
  }
  /// As RolloutRecords::for_each, without what an env reported in the step in which it failed.
  template <class Visit>
  void for_each_record(uint32_t first, uint32_t end, Visit&& visit) const {
    records.for_each(first, end, [&](uint32_t step, const Record& record) {
      if (!sits_out(record.header.row, step)) visit(step, record);
    });
  }
  bool failed() const { return !failures.empty() || left; }
  EnvErrors errors() const;

  std::shared_ptr<DataSegment> owner;
  uint32_t steps;  // without step 0
  DataLayout layout;
  RolloutRecords records;
  std::shared_ptr<shm::Regions::Lease> lease;  // until it is finished
  std::shared_ptr<std::byte> memory;           // from then on: the lease's, or a copy of it
  std::map<uint32_t, EnvError> failures;       // each env's first
  bool rests_after_ending = false;       // whether the step after an episode's end is no transition
  std::optional<EnvError> left;          // why a worker has left it early
  std::map<uint32_t, uint32_t> sat_out;  // by env: the first step for which it has no row
  uint32_t steps_put = 0;                // with step 0
};

}  // namespace ringstep::internal
