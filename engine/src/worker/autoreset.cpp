#include "worker/autoreset.hpp"

#include "protocol/flags.hpp"

namespace ringstep::internal {

Autoreset::Autoreset(RowWriter& writer, Seed recovery_seed)
    : writer_(writer), running_(writer.size()), endings_(writer.size()) {
  for (uint32_t env = 0; recovery_seed && env < writer.size(); ++env) {
    recovery_.push_back({true, *recovery_seed + env});
  }
}

template <class Work>
void Autoreset::guarded(uint32_t env, Work&& work) {
  try {
    work();
  } catch (const std::exception&) {
    running_[env] = 0;
    endings_[env] = {};
    ++failures_;
    writer_.report_failure(env);
  }
}

void Autoreset::reset(uint32_t env, const RowArguments& arguments) {
  guarded(env, [&] {
    if (arguments.selected) {
      begin_episode(env, arguments.seed, arguments.keywords());
    } else if (lost(env)) {
      // Its episode was lost with a worker. Reset it to have an observation, but leave it fresh, so
      // that its next step reports the restart.
      begin_next_episode(env);
      running_[env] = 0;
      recovery_[env].lost = true;
    } else if (!arguments.keywords().empty()) {  // It is a reset, and not repeat().
      writer_.skip_reset(env);
    }
    writer_.zero_reward(env);
    writer_.set_flags(env, endings_[env]);
    writer_.report(env);
  });
}

void Autoreset::repeat(uint32_t env) {
  if (!fresh(env)) guarded(env, [&] { writer_.repeat(env); });
  reset(env, {.selected = false});
}

void Autoreset::step(uint32_t env, AutoresetMode mode, const RowArguments& arguments) {
  guarded(env, [&] {
    if (running_[env] == 0) return step_stopped(env, mode);
    const Ending ending = writer_.step(env, arguments);
    writer_.set_flags(env, ending);
    if (ending) end_episode(env, mode, ending);
    writer_.report(env);
  });
}

void Autoreset::step_some(std::string_view dtypes, std::span<const Range> runs) {
  mask_.assign(writer_.size(), 0);
  for (const Range run : runs) std::copy_n(&running_[run.first], run.count, &mask_[run.first]);
  writer_.step_some(runs, mask_.data(), dtypes);
}

void Autoreset::step_many(AutoresetMode mode, std::string_view dtypes,
                          std::span<const Range> runs) {
  const uint32_t size = writer_.size();
  if (const std::span<const uint8_t> due = writer_.own_resets(); !due.empty()) {
    const auto flags = [&](uint32_t env) { return flags_at(&due[env], size - env); };
    for_each_flagged({0, size}, flags, [&](uint32_t env) {
      running_[env] = 1;
      endings_[env] = {};
    });
  }
  try {
    if (runs[0].count != size) {
      step_some(dtypes, runs);
    } else if (writer_.step_many(running_.data(), dtypes)) {
      return report_each(mode);
    }
  } catch (const std::exception&) {
    for (const Range run : runs) {
      for (uint32_t env = run.first; env < run.end(); ++env) guarded(env, [] { throw; });
    }
    return;
  }
  const auto flags = [&](uint32_t env) {
    const uint32_t left = size - env;
    return flags_at(writer_.terminated() + env, left) | flags_at(writer_.truncated() + env, left) |
           ~flags_at(&running_[env], left);
  };
  // Sorted without a branch: stopped envs to the front, and those that just ended to the back.
  flagged_.resize(size);
  uint32_t stopped = 0;
  uint32_t ended = 0;
  for (const Range run : runs) {
    for_each_flagged(run, flags, [&](uint32_t env) {
      flagged_[stopped] = flagged_[size - 1 - ended] = env;
      ended += running_[env];
      stopped += 1 - running_[env];
    });
  }
  const std::span<uint32_t> flagged(flagged_);
  std::ranges::reverse(flagged.last(ended));  // Envs may share a generator, so order matters.
  writer_.prefetch(mode == AutoresetMode::kSameStep ? flagged.last(ended) : flagged.first(stopped));
  for (const uint32_t env : flagged.last(ended)) {
    guarded(env, [&] {
      end_episode(env, mode, {writer_.terminated()[env] != 0, writer_.truncated()[env] != 0});
      if (running_[env] != 0) writer_.report(env);
    });
  }
  for (const uint32_t env : flagged.first(stopped)) guarded(env, [&] { step_stopped(env, mode); });
}

void Autoreset::report_each(AutoresetMode mode) {
  for (uint32_t env = 0; env < writer_.size(); ++env) {
    guarded(env, [&] {
      if (running_[env] == 0) return step_stopped(env, mode);
      writer_.take_info(env);
      const Ending ending{writer_.terminated()[env] != 0, writer_.truncated()[env] != 0};
      if (ending) end_episode(env, mode, ending);
      writer_.report(env);
    });
  }
}

void Autoreset::take_as_running(uint32_t env, AutoresetMode mode) {
  if (fresh(env) ? lost(env) : mode != AutoresetMode::kDisabled) return;
  running_[env] = 1;
  endings_[env] = {};
}

void Autoreset::end_episode(uint32_t env, AutoresetMode mode, Ending ending) {
  running_[env] = 0;
  endings_[env] = ending;
  if (mode != AutoresetMode::kSameStep) return;
  writer_.report_final(env);
  begin_next_episode(env);
}

void Autoreset::step_stopped(uint32_t env, AutoresetMode mode) {
  Ending ending = endings_[env];
  if (fresh(env)) {
    // The lost episode counts as truncated; a first observation stands in for its last.
    begin_next_episode(env);
    writer_.mark_restarted(env);
    ending = {.truncated = true};
    end_episode(env, mode, ending);
    if (mode == AutoresetMode::kSameStep) writer_.mark("restarted");
  } else if (mode != AutoresetMode::kDisabled) {
    begin_next_episode(env);
    ending = {};
  }
  writer_.zero_reward(env);
  writer_.set_flags(env, ending);
  writer_.report(env);
}

void Autoreset::begin_episode(uint32_t env, const Seed& seed, std::string_view keywords) {
  if (recovery_.empty()) {
    writer_.reset(env, seed, keywords);
  } else {
    const Seed recovery_seed = std::exchange(recovery_[env], {}).seed;
    writer_.reset(env, seed ? seed : recovery_seed, keywords);
  }
  running_[env] = 1;
  endings_[env] = {};
}

void Autoreset::begin_next_episode(uint32_t env) {
  if (once_.empty() && standing_.empty()) return begin_episode(env, std::nullopt, {});
  if (const auto once = once_.extract(env)) {
    return begin_episode(env, once.mapped().seed, once.mapped().keywords);
  }
  const auto standing = standing_.find(env);
  if (standing == standing_.end()) return begin_episode(env, std::nullopt, {});
  begin_episode(env, standing->second.seed, standing->second.keywords);
}

void Autoreset::set_arguments(uint32_t env, const RowArguments& arguments, bool once) {
  auto& by_env = once ? once_ : standing_;
  if (arguments.seed || !arguments.keywords().empty()) {
    by_env[env] = {arguments.seed, std::string(arguments.keywords())};
  } else {
    by_env.erase(env);
  }
}

SavedRow Autoreset::saved(uint32_t env) const {
  if (fresh(env) && !lost(env)) {
    throw EnvRaised(FailureKind::kRuntimeError, "it has no episode to save: reset it first");
  }
  const auto saved_in = [&](const ArgumentsByEnv& by_env) -> std::optional<SavedReset> {
    const auto found = by_env.empty() ? by_env.end() : by_env.find(env);
    if (found == by_env.end()) return std::nullopt;
    return SavedReset{found->second.seed, found->second.keywords};
  };
  return {endings_[env].terminated, endings_[env].truncated, saved_in(once_), saved_in(standing_),
          lost(env) ? std::optional(SavedReset{recovery_[env].seed}) : std::nullopt};
}

void Autoreset::restore(uint32_t env, const RowArguments& arguments) {
  const auto mark_ending = [&] {
    if (endings_[env]) writer_.mark("episode_ended");
  };
  if (!arguments.selected) {
    if (!fresh(env)) guarded(env, [&] { writer_.repeat(env); });
    mark_ending();
    return reset(env, {.selected = false});
  }
  guarded(env, [&] {
    const SavedRow row = read_saved_row(arguments.own);
    const SavedState state{row.state, arguments.attached};
    const auto put = [&](ArgumentsByEnv& by_env, const std::optional<SavedReset>& reset) {
      if (reset) {
        by_env[env] = {reset->seed, std::string(reset->keywords)};
      } else if (!by_env.empty()) {
        by_env.erase(env);
      }
    };
    put(once_, row.once);
    put(standing_, row.standing);
    endings_[env] = {row.terminated, row.truncated};
    writer_.zero_reward(env);
    writer_.set_flags(env, endings_[env]);
    if (row.lost) return restore_lost(env, state, row.lost->seed);
    writer_.restore(env, state);
    if (!recovery_.empty()) recovery_[env] = {};  // Its generator is now the snapshot's.
    running_[env] = endings_[env] ? 0 : 1;
    mark_ending();
    writer_.report(env);
  });
}

/// The saved env had lost its episode, and so had no observation. A reset gives it one, and loading
/// the state a second time undoes that reset.
void Autoreset::restore_lost(uint32_t env, const SavedState& state, const Seed& seed) {
  recovery_.resize(writer_.size());
  const auto standing = standing_.find(env);
  writer_.adopt(env, state);
  writer_.reset(env, seed, standing == standing_.end() ? "" : standing->second.keywords);
  writer_.mark("restarted");
  writer_.report(env);
  writer_.adopt(env, state);
  running_[env] = 0;
  recovery_[env] = {true, seed};
}

}  // namespace ringstep::internal
