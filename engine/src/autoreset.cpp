#include "ringstep/engine/internal/autoreset.hpp"

namespace ringstep::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Up to eight flags as one word.
uint64_t flags_at(const uint8_t* flags, uint32_t count) {
  uint64_t word = 0;
  if (count >= sizeof word) {
    std::memcpy(&word, flags, sizeof word);
  } else {
    std::memcpy(&word, flags, count);
  }
  return word;
}

}  // namespace

Autoreset::Autoreset(Stage& stage, Seed recovery_seed)
    : stage_(stage),
      recovery_seed_(recovery_seed),
      ever_reset_(stage.size()),
      running_(stage.size()),
      endings_(stage.size()) {}

template <class Work>
void Autoreset::guarded(uint32_t env, Work&& work) {
  try {
    work();
  } catch (const std::exception&) {
    running_[env] = 0;
    endings_[env] = {};
    stage_.report_failure(env);
  }
}

void Autoreset::reset(uint32_t env, const RowArguments& arguments) {
  guarded(env, [&] {
    if (arguments.selected) {
      begin_episode(env, arguments.seed, arguments.keywords());
    } else if (fresh(env)) {
      // Its episode went with a worker. It needs an observation, and its next step must say so.
      begin_planned_episode(env);
      running_[env] = 0;
    }
    stage_.zero_reward(env);
    stage_.set_flags(env, endings_[env]);
    stage_.report(env);
  });
}

void Autoreset::step(uint32_t env, AutoresetMode mode, const RowArguments& arguments) {
  guarded(env, [&] {
    if (running_[env] == 0) return step_stopped(env, mode);
    const Ending ending = stage_.step(env, arguments);
    stage_.set_flags(env, ending);
    if (ending) end_episode(env, mode, ending);
    stage_.report(env);
  });
}

void Autoreset::step_many(AutoresetMode mode) {
  const uint32_t size = stage_.size();
  try {
    stage_.step_many(running_.data());
  } catch (const std::exception&) {
    for (uint32_t env = 0; env < size; ++env) guarded(env, [] { throw; });
    return;
  }
  // Few envs need more, so look for them eight at a time.
  constexpr uint64_t kOnes = 0x0101010101010101;
  for (uint32_t first = 0; first < size; first += 8) {
    const uint32_t left = size - first;
    uint64_t found = kOnes & (flags_at(stage_.terminated() + first, left) |
                              flags_at(stage_.truncated() + first, left) |
                              ~flags_at(running_.data() + first, left));
    for (; found != 0; found &= found - 1) {
      const uint32_t env = first + std::countr_zero(found) / 8;
      if (env >= size) break;
      guarded(env, [&] {
        if (running_[env] == 0) return step_stopped(env, mode);
        end_episode(env, mode, {stage_.terminated()[env] != 0, stage_.truncated()[env] != 0});
        if (running_[env] != 0) stage_.report(env);
      });
    }
  }
}

void Autoreset::end_episode(uint32_t env, AutoresetMode mode, Ending ending) {
  running_[env] = 0;
  endings_[env] = ending;
  if (mode != AutoresetMode::kSameStep) return;
  stage_.report_final(env);
  begin_planned_episode(env);
}

void Autoreset::step_stopped(uint32_t env, AutoresetMode mode) {
  Ending ending = endings_[env];
  if (fresh(env)) {
    // The lost episode counts as truncated; a first observation stands in for its last.
    begin_planned_episode(env);
    stage_.mark_restarted();
    ending = {.truncated = true};
    end_episode(env, mode, ending);
    if (mode == AutoresetMode::kSameStep) stage_.mark_restarted();
  } else if (mode != AutoresetMode::kDisabled) {
    begin_planned_episode(env);
    ending = {};
  }
  stage_.zero_reward(env);
  stage_.set_flags(env, ending);
  stage_.report(env);
}

void Autoreset::begin_episode(uint32_t env, Seed seed, std::string_view keywords) {
  if (recovery_seed_ && std::exchange(ever_reset_[env], 1) == 0 && !seed) {
    seed = *recovery_seed_ + env;
  }
  stage_.reset(env, seed, keywords);
  running_[env] = 1;
  endings_[env] = {};
}

void Autoreset::begin_planned_episode(uint32_t env) {
  if (next_plans_.empty() && standing_plans_.empty()) return begin_episode(env, std::nullopt, {});
  if (const auto once = next_plans_.extract(env)) {
    return begin_episode(env, once.mapped().seed, once.mapped().keywords);
  }
  const auto standing = standing_plans_.find(env);
  if (standing == standing_plans_.end()) return begin_episode(env, std::nullopt, {});
  begin_episode(env, standing->second.seed, standing->second.keywords);
}

void Autoreset::plan(uint32_t env, const RowArguments& arguments, bool once) {
  auto& plans = once ? next_plans_ : standing_plans_;
  if (arguments.seed || !arguments.keywords().empty()) {
    plans[env] = {arguments.seed, std::string(arguments.keywords())};
  } else {
    plans.erase(env);
  }
}

}  // namespace ringstep::internal
