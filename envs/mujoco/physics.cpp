#include "mujoco/physics.hpp"

#include <bit>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace ringstep::envs {
namespace {

using ErrorHandler = void (*)(const char* message);

// MuJoCo's handler of errors must not return, and its default ends the process.
thread_local std::jmp_buf* error_jump = nullptr;
thread_local std::array<char, 1024> last_error;
ErrorHandler earlier_handler = nullptr;

void on_error(const char* message) {
  if (error_jump != nullptr) {
    std::snprintf(last_error.data(), last_error.size(), "%s", message);
    std::longjmp(*error_jump, 1);
  }
  if (earlier_handler != nullptr) return earlier_handler(message);  // It is another plug-in's call.
  std::fprintf(stderr, "MuJoCo: %s\n", message);
  std::abort();
}

// NumPy's bitgen_t.
struct BitGenerator {
  Random* random;
  uint64_t (*next_uint64)(Random*) = [](Random* from) { return from->next(); };
  uint32_t (*next_uint32)(Random*) = nullptr;  // Only float32 draws use it.
  double (*next_double)(Random*) = [](Random* from) { return from->uniform(0, 1); };
  uint64_t (*next_raw)(Random*) = next_uint64;
};

class Addresses {
 public:
  explicit Addresses(const ringstep_value& config) : dict_(ringstep_find(&config, "physics")) {
    if (dict_ != nullptr) return;
    throw std::invalid_argument(
        "this env uses Python's mujoco package, so its worker must be an interpreter: give its id "
        "to ringstep_pool_open_gymnasium, or to EnvSource::gymnasium");
  }

  const ringstep_value& operator[](const char* name) const {
    if (const ringstep_value* item = ringstep_find(dict_, name)) return *item;
    throw std::invalid_argument(std::string("the physics lacks ") + name);
  }
  template <class Pointer>
  void read(const char* name, Pointer& pointer) const {
    pointer = std::bit_cast<Pointer>((*this)[name].integer);
  }
  // An array is a list of its address and its size.
  Physics::Numbers array(const char* name) const {
    const ringstep_value& address = *(*this)[name].first;
    return {std::bit_cast<double*>(address.integer), static_cast<size_t>(address.next->integer)};
  }

 private:
  const ringstep_value* dict_;
};

}  // namespace

Physics::Physics(const ringstep_value& config) {
  const Addresses given(config);
  qpos0 = given.array("qpos0");
  body_mass = given.array("body_mass");
  actuator_ctrlrange = given.array("actuator_ctrlrange");
  qpos = given.array("qpos");
  qvel = given.array("qvel");
  ctrl = given.array("ctrl");
  xpos = given.array("xpos");
  xipos = given.array("xipos");
  cinert = given.array("cinert");
  cvel = given.array("cvel");
  qfrc_actuator = given.array("qfrc_actuator");
  cfrc_ext = given.array("cfrc_ext");
  ten_length = given.array("ten_length");
  ten_velocity = given.array("ten_velocity");
  timestep = given["timestep"].number;
  state_size = given["state_size"].integer;
  state_parts_ = static_cast<int>(given["state_parts"].integer);
  main_body = given["main_body"].integer;
  given.read("model", model_);
  given.read("data", data_);
  given.read("mj_step", step_);
  given.read("mj_forward", forward_);
  given.read("mj_resetData", reset_data_);
  given.read("mj_rnePostConstraint", post_constraint_);
  given.read("mj_getState", get_state_);
  given.read("mj_setState", set_state_);
  given.read("random_standard_normal", standard_normal_);

  ErrorHandler* handler = nullptr;
  given.read("mju_user_error", handler);
  static std::once_flag once;
  if (handler != nullptr) {
    std::call_once(once, [&] { earlier_handler = std::exchange(*handler, on_error); });
  }
}

void Physics::run(Stage stage, int64_t times) const {
  std::jmp_buf here;
  if (setjmp(here) != 0) {
    error_jump = nullptr;
    reset_data_(model_, data_);  // The next env must not inherit a stack that is half used.
    throw std::runtime_error(std::string("MuJoCo: ") + last_error.data());
  }
  error_jump = &here;
  for (int64_t i = 0; i < times; ++i) stage(model_, data_);
  error_jump = nullptr;
}

void Physics::clear() const { run(reset_data_); }
void Physics::forward() const { run(forward_); }
void Physics::step(int64_t frames) const { run(step_, frames); }
void Physics::compute_contact_forces() const { run(post_constraint_); }

double Physics::standard_normal(Random& random) const {
  BitGenerator generator{&random};
  return standard_normal_(&generator);
}

}  // namespace ringstep::envs
