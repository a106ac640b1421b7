#pragma once

#include "pool/data_segment.hpp"
#include "pool/releases.hpp"
#include "protocol/rows.hpp"

namespace ringstep::internal {

/// Throws Error (kInvalidArgument) unless the pool has these rows and the arguments fit them.
void check_arguments(const Rows& rows, const Arguments& arguments, uint32_t pool_size);

/// Splits a request into one command for each worker that it concerns, and posts them.
class Sender {
 public:
  struct Request {
    Command command;  // without its rows
    const Rows& rows;
    const Arguments& arguments;
    Delivery delivery = Delivery::kNone;
    Seed globals_seed;  // each worker's global generators get a seed made from it
    const DataSegment* actions = nullptr;  // for a step: where its actions have been written
    uint32_t rollout_steps = 0;            // for a rollout, step 0 included
    std::byte* rollout_region = nullptr;
  };

  Sender(Supervisor& supervisor, Releases& releases)
      : supervisor_(supervisor),
        releases_(releases),
        positions_(supervisor.assignment().workers()),
        scattered_(positions_.size()) {}

  /// Makes the commands. If it throws, or post() does not follow, no env hears of the request.
  void prepare(const Request& request);
  /// Posts what has just been prepared for these rows. It needs no memory.
  void post(const Rows& rows);
  /// How many requests it has posted.
  uint64_t posted() const { return posted_; }

  /// For each worker, where its envs stand in `rows`. Valid until the next call of any method.
  const std::vector<std::vector<uint32_t>>& group_by_worker(const Rows& rows);

 private:
  Supervisor& supervisor_;
  Releases& releases_;
  uint64_t posted_ = 0;
  std::vector<std::vector<uint32_t>> positions_;  // kept, so that a step allocates nothing
  std::vector<uint8_t> scattered_;  // by worker: whether those envs are not consecutive
};

}  // namespace ringstep::internal
