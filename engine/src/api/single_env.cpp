#include "ringstep/engine/single_env.hpp"

#include "api/requests.hpp"

namespace ringstep {
namespace internal {

Viewer PoolCore::new_single_viewer(uint32_t row) {
  rows_.require_valid(std::span<const uint32_t>(&row, 1));
  return new_viewer(AutoresetMode::kDisabled);
}

Batch PoolCore::reset_single(const Turn& turn, uint32_t viewer, uint32_t row,
                             const Arguments& arguments) {
  const std::span<const uint32_t> rows(&row, 1);
  if (held(row)) wait_rows(turn, rows, std::nullopt);  // An interrupted call's result.
  start_reset(turn, {viewer, AutoresetMode::kDisabled}, rows, arguments, Delivery::kHeld);
  return wait_rows(turn, rows, std::nullopt);
}

Batch PoolCore::step_single(const Turn& turn, uint32_t viewer, uint32_t row,
                            std::span<const Actions> actions, std::span<const std::string> values) {
  const std::span<const uint32_t> rows(&row, 1);
  start_step(turn, {viewer, AutoresetMode::kDisabled}, rows, actions, values, Delivery::kHeld);
  Batch batch = wait_rows(turn, rows, std::nullopt);
  if (batch.done(0)) rows_.set_driver(row, RowTable::kNobody);
  return batch;
}

}  // namespace internal

using internal::PoolCore;

SingleEnv::SingleEnv(Pool pool, uint32_t env)
    : pool_(std::move(pool)), env_(env), id_(pool_.internals().new_single_viewer(env).id) {}

Transition SingleEnv::reset(std::optional<uint64_t> seed, const Value& options) {
  PoolCore& core = pool_.internals();
  const ResetRequest request{.seeds = {seed}, .options = options};
  return Transition(internal::succeeded(core.reset_single(
      PoolCore::Turn(core), id_, env_, internal::EncodedReset(request).arguments())));
}

Transition SingleEnv::step(std::span<const Actions> action) {
  PoolCore& core = pool_.internals();
  return Transition(internal::succeeded(
      core.step_single(PoolCore::Turn(core), id_, env_, internal::with_data(action), {})));
}

}  // namespace ringstep
