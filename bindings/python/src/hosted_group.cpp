// A Gymnasium vector env that has all the rows of a worker.
//
// It resets its rows by itself, and the pool has its mode. In NextStep mode the engine passes on
// what it gives. In SameStep mode Autoreset asks for a reset that the vector env has made already,
// and this class hands over that one's result.
#include <algorithm>

#include "python_group.hpp"
#include "tensor_copy.hpp"

namespace ringstep::python {
namespace {

using internal::EnvRaised;

class HostedGroup final : public PythonGroup, public internal::BatchStepping {
 public:
  using PythonGroup::PythonGroup;

  void load(std::string_view config, uint32_t first, uint32_t count) override {
    PythonGroup::load(config, first, count);
    count_ = count;
    ended_.assign(count, 0);
    lost_.assign(count, 1);
    parked_.assign(count, 0);
  }

  Spec spec() override {
    Spec spec = PythonGroup::spec();
    mode_ = nb::cast<AutoresetMode>(python_.attr("mode"));
    is_atari_ = nb::cast<bool>(python_.attr("is_atari"));
    return spec;
  }

  bool adapt_to(const Spec& spec, const std::string& nesting) override {
    return guarded([&] { return describe_like(spec, nesting, false); });
  }

  void enter() override {
    PythonGroup::enter();
    has_reset_ = false;
    reset_failure_ = nullptr;
  }

  void reset(uint32_t env, const internal::Seed& seed, std::string_view keywords,
             std::string& info) override {
    // The user's seeds are in the keywords. This one matters only in a replacement for a worker.
    const auto recovery_seed = [&] { return seed ? nb::cast(*seed - env) : nb::none(); };
    if (!keywords.empty()) {
      reset_once([&] {
        const nb::object arguments = converting([&] { return reader_.read(keywords); });
        return python_.attr("reset")(recovery_seed(), **arguments);
      });
      finals_ = nb::none();
      parked_[env] = 0;
    } else if (lost_[env] != 0) {
      reset_once(
          [&] { return python_.attr("restart")(recovery_seed(), flags(lost_.data()), infos_); });
      has_reset_ = false;
    }
    ended_[env] = 0;
    write_info(env, info);
  }

  /// ALE reports the envs that it has not reset too, and has no masks in its infos.
  void skip_reset(uint32_t env, std::string& info) override {
    if (is_atari_) write_info(env, info);
  }

  bool steps_on_own_threads() const override { return is_atari_; }

  BatchStepping* batch() override { return this; }

  bool step_many(const ringstep_transitions& rows, std::string_view dtypes) override {
    // An env that the engine will reset, and the vector env would not, lost its episode.
    for (uint32_t env = 0; env < count_; ++env) lost_[env] = (rows.mask[env] | ended_[env]) ^ 1U;
    const bool all_lost = std::ranges::count(lost_, 0) == 0;
    if (mode_ == AutoresetMode::kDisabled) {
      if (!all_lost) require_none_parked();
      parked_ = lost_;  // This step reports them as truncated.
    }
    if (all_lost) return true;
    guarded([&] {
      const nb::object actions = converting([&] { return build_actions(rows.actions, dtypes); });
      const nb::object result = python_.attr("step")(actions);
      end_if_child();
      converting([&] { take_step(result, rows); });
    });
    for (uint32_t env = 0; env < count_; ++env) {
      ended_[env] = rows.mask[env] & (rows.terminated[env] | rows.truncated[env]);
    }
    if (!infos_.is_none() || !finals_.is_none()) return true;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      std::ranges::copy(tensors_[i], static_cast<std::byte*>(rows.observations[i]));
    }
    return false;
  }

  std::span<const uint8_t> own_resets() const override {
    return mode_ == AutoresetMode::kNextStep ? ended_ : std::span<const uint8_t>();
  }

  void info_of_step(uint32_t env, std::string& info) override { write_info(env, info); }

  void observe(uint32_t env, void* const* tensors, std::string& /*values*/) override {
    if (shows_final(env)) {
      return guarded([&] {
        converting([&] {
          observation_->split(nb::object(finals_[env][0]),
                              [&](const SpaceTree& leaf, nb::handle part) {
                                copy_tensor(leaf, part, tensors[leaf.tensor]);
                              });
        });
      });
    }
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const size_t size = tensors_[i].size() / count_;
      std::copy_n(tensors_[i].data() + env * size, size, static_cast<std::byte*>(tensors[i]));
    }
  }

  /// The caller refuses a step of only some envs. So only a rollout gets here, once another env of
  /// this worker has failed and must be left out.
  internal::Ending step(uint32_t /*env*/, const internal::Action& /*action*/, double* /*reward*/,
                        std::string& /*info*/) override {
    throw EnvRaised(internal::FailureKind::kRuntimeError,
                    "its vector env steps all of its envs together");
  }

 private:
  /// In SameStep mode, from an episode's end until the engine asks for the reset.
  bool shows_final(uint32_t env) const { return ended_[env] != 0 && !finals_.is_none(); }

  nb::object flags(const uint8_t* data) const {
    return copied_array(DType::kBool, BatchShape(count_, {}), data);
  }

  /// The first row of a command resets the vector env, and the others share the outcome.
  template <class Reset>
  void reset_once(Reset&& reset) {
    if (reset_failure_) std::rethrow_exception(reset_failure_);
    if (std::exchange(has_reset_, true)) return;
    try {
      guarded([&] {
        const nb::object result = reset();
        converting([&] { take_observations(nb::object(result[0])); });
        infos_ = result[1];
      });
    } catch (const std::exception&) {
      reset_failure_ = std::current_exception();
      throw;
    }
    std::ranges::fill(lost_, 0);
  }

  /// Each element of a row has eight bytes, whatever its type.
  nb::object build_actions(const void* const* tensors, std::string_view dtypes) const {
    return action_->join([&](const SpaceTree& leaf) {
      const DType dtype =
          dtypes.empty() ? leaf.spec.dtype : static_cast<DType>(dtypes.at(leaf.tensor));
      nb::object array = empty_array(dtype, BatchShape(count_, leaf.spec.shape));
      const size_t size = leaf.count * size_of(dtype);
      const auto* from = static_cast<const std::byte*>(tensors[leaf.tensor]);
      const size_t rows_at_once = size == leaf.count * 8 ? count_ : 1;
      for (size_t env = 0; env < count_; env += rows_at_once) {
        std::copy_n(from + env * leaf.count * 8, size * rows_at_once,
                    data_of<std::byte>(array) + env * size);
      }
      return array;
    });
  }

  /// Copies an array that has a row for each env.
  void copy_rows(nb::handle value, nb::handle label, DType dtype, Shape shape, size_t count,
                 void* target) const {
    const BatchShape batch(count_, shape);
    if (copy_quickly(value, dtype, batch, count_ * count, target)) return;
    const nb::object fitted = python_.attr("coerce")(value, label, empty_array(dtype, batch));
    if (!copy_quickly(fitted, dtype, batch, count_ * count, target)) {
      throw std::logic_error("a converted value still does not fit its space");
    }
  }

  void take_observations(nb::handle batch) {
    tensors_.resize(spec_.observations.size());
    observation_->split(batch, [&](const SpaceTree& leaf, nb::handle part) {
      std::vector<std::byte>& rows = tensors_[leaf.tensor];
      rows.resize(count_ * leaf.spec.bytes());
      copy_rows(part, leaf.node.attr("label"), leaf.spec.dtype, leaf.spec.shape, leaf.count,
                rows.data());
    });
  }

  /// `result` is from HostedEnvs.step.
  void take_step(const nb::object& result, const ringstep_transitions& rows) {
    const auto copy = [&](int index, const char* label, DType dtype, void* target) {
      copy_rows(nb::object(result[index]), nb::str(label), dtype, {}, 1, target);
    };
    take_observations(nb::object(result[0]));
    copy(1, "the reward", DType::kFloat64, rows.rewards);
    copy(2, "terminated", DType::kBool, rows.terminated);
    copy(3, "truncated", DType::kBool, rows.truncated);
    infos_ = result[4];
    finals_ = result[5];
  }

  void require_none_parked() const {
    if (std::ranges::count(ended_, 1) + std::ranges::count(parked_, 1) == 0) return;
    throw EnvRaised(internal::FailureKind::kRuntimeError,
                    "an env of its vector env has ended, and cannot sit out a step. Reset all "
                    "envs now, and in future those that end, with options={\"reset_mask\": ...}");
  }

  void write_info(uint32_t env, std::string& out) {
    if (!shows_final(env) && infos_.is_none()) return;
    guarded([&] {
      converting([&] {
        writer_.info(shows_final(env) ? nb::object(finals_[env][1]) : nb::object(infos_[env]), out);
      });
    });
  }

  uint32_t count_ = 0;
  AutoresetMode mode_ = AutoresetMode::kNextStep;
  bool is_atari_ = false;
  std::vector<uint8_t> ended_;   // in the latest step, and the engine has not yet asked for a reset
  std::vector<uint8_t> lost_;    // episode lost in a restart, so that only a real reset gives one
  std::vector<uint8_t> parked_;  // in Disabled mode: reported as lost, and not reset since
  std::vector<std::vector<std::byte>> tensors_;  // the latest observations
  nb::object infos_ = nb::none();                // the latest: a dict for each env, or None
  nb::object finals_ = nb::none();  // None, or for each env that ended its observation and info
  // In this command:
  bool has_reset_ = false;
  std::exception_ptr reset_failure_;
};

}  // namespace

std::unique_ptr<internal::EnvGroup> make_hosted_group(nb::object envs) {
  return std::make_unique<HostedGroup>(std::move(envs));
}

}  // namespace ringstep::python
