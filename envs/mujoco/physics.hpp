// One MuJoCo model and its data, which Python has built in this process.
//
// The layout of mjData changes with nearly every release, so no header of MuJoCo's is used. The
// config brings the address of each array and function instead: see ringstep/_built_in/physics.py.
#pragma once

#include <span>

#include "common/random.hpp"
#include "ringstep/env.h"

namespace ringstep::envs {

// All envs of a worker take turns at one mjData, which keeps it in the cache. So its arrays hold an
// env's values only from load() or clear() until another env's turn.
class Physics {
 public:
  using Numbers = std::span<double>;

  // Throws std::invalid_argument if no Python has prepared the config.
  explicit Physics(const ringstep_value& config);

  // These throw std::runtime_error for an error of MuJoCo's, such as a full stack.
  void clear() const;
  void forward() const;
  void step(int64_t frames) const;
  // Fills cfrc_ext, which a step leaves out.
  void compute_contact_forces() const;

  // All that later steps depend on, as `state_size` numbers.
  void save(double* state) const { get_state_(model_, data_, state, state_parts_); }
  void load(const double* state) const { set_state_(model_, data_, state, state_parts_); }

  // As NumPy's Generator.standard_normal. It calls the same code, from the library npyrandom.
  double standard_normal(Random& random) const;

  // Of the model:
  Numbers qpos0, body_mass, actuator_ctrlrange;
  double timestep = 0;
  size_t state_size = 0;
  size_t main_body = 0;
  // Of the data:
  Numbers qpos, qvel, ctrl, xpos, xipos, cinert, cvel, qfrc_actuator, cfrc_ext, ten_length,
      ten_velocity;

 private:
  using Stage = void (*)(const void* model, void* data);

  void run(Stage stage, int64_t times = 1) const;

  const void* model_ = nullptr;
  void* data_ = nullptr;
  int state_parts_ = 0;
  Stage step_ = nullptr, forward_ = nullptr, reset_data_ = nullptr, post_constraint_ = nullptr;
  void (*get_state_)(const void* model, const void* data, double* state, int parts) = nullptr;
  void (*set_state_)(const void* model, void* data, const double* state, int parts) = nullptr;
  double (*standard_normal_)(void* generator) = nullptr;
};

}  // namespace ringstep::envs
