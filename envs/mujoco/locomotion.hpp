// What Gymnasium's five tasks of locomotion have in common: a body must move along x.
#pragma once

#include <optional>
#include <vector>

#include "common/values.hpp"
#include "mujoco/physics.hpp"

namespace ringstep::envs {

// A subclass says what is observed, rewarded and reported. It reads `physics_` for that, and is
// called only while the data is this env's.
class Locomotion {
 public:
  // The parameters that every task has. Its own follow.
  enum Slot { kForwardWeight, kControlWeight, kNoise, kCommonSlots };

  struct Task {
    std::span<const Parameter> parameters;
    std::span<const std::string_view> keywords;  // its others
    int64_t frame_skip;
    size_t position_axes;  // how many of qpos an observation leaves out by default
    bool has_normal_velocities;
    size_t least_qpos, least_qvel;  // of a model
  };

  Locomotion(Host host, const ringstep_value& config, const Task& task);
  Locomotion(const Locomotion&) = delete;
  virtual ~Locomotion() = default;

  void reset(std::optional<uint64_t> seed, const ringstep_value* options);
  void step(ringstep_transition& transition);
  void observe(void* const* observations) const noexcept;
  bool get(std::string_view name) const;
  bool set(std::string_view name, const ringstep_value& value);
  void save() const;
  void load(std::string_view state);

 protected:
  using Point = std::array<double, 2>;
  struct Outcome {
    double reward;
    bool terminated;
  };

  // A subclass's constructor ends with this.
  void start();
  void declare_tensors() const;

  // The point whose velocity is rewarded.
  virtual Point place() const { return {physics_.qpos[0], 0}; }
  // Appends to `observation_`, which already has the positions.
  virtual void observe_more() = 0;
  // Adds the items that the infos of both a reset and a step have.
  virtual void report_place() const = 0;
  // After a step: adds the rest of its info.
  virtual Outcome judge(Point velocity, std::span<const double> action) const = 0;

  // A keyword that is true by default. Only before start().
  bool switched_on(const char* keyword) const;
  void add(std::span<const double> numbers);
  void add_clipped(std::span<const double> numbers, double low, double high);
  void report(const char* key, double number) const;
  void report(const char* key, std::span<const double> numbers) const;
  // Whether it lies strictly inside the range that begins at this slot.
  bool within(double number, int slot) const {
    return slots_[slot] < number && number < slots_[slot + 1];
  }
  // Both report what they return, the cost with a minus.
  double forward_reward(Point velocity) const;
  double control_cost(std::span<const double> action) const;

  const Physics physics_;
  std::vector<double> slots_;
  bool needs_contact_forces_ = false;

 private:
  double dt() const { return physics_.timestep * static_cast<double>(frame_skip_); }
  // Copies from the data all that this env needs after its turn.
  void keep();

  Host host_;
  const Task& task_;
  const ringstep_value* keywords_;  // until start()
  Random random_ = Random::unseeded();
  int64_t frame_skip_;
  size_t hidden_positions_;
  uint32_t untruncated_steps_;
  uint32_t steps_ = 0;
  Point place_{};
  std::vector<double> state_, observation_;
};

// As NumPy's clip: a NaN stays, and `high` wins over `low`.
inline double clip(double number, double low, double high) {
  return std::min(std::max(number, low), high);
}

double sum_of_squares(std::span<const double> numbers);

}  // namespace ringstep::envs
