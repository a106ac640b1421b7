// The C++ API: a policy in Eigen, and then actor threads on a plug-in: tour ./libcorridor.so
#include <array>
#include <cstdio>
#include <future>
#include <ringstep/engine/eigen.hpp>
#include <ringstep/ringstep.hpp>

namespace {

using namespace ringstep;

/// A linear controller balances 64 CartPoles for as long as the time limit lets it.
void balance() {
  VectorEnv envs(Pool(EnvSource::native("ringstep/CartPole-v1"), 64), AutoresetMode::kDisabled);
  const Eigen::Vector4f gains(0.1F, 0.5F, 10, 2);
  Eigen::VectorXd returns = Eigen::VectorXd::Zero(envs.size());
  Batch batch = envs.reset({.seed = 0});
  for (int step = 0; step < 500; ++step) {
    const Eigen::VectorXi push =
        ((observation_matrix<float>(batch) * gains).array() > 0).cast<int>();
    batch = envs.step(push);
    returns += reward_matrix(batch);
  }
  std::printf("worst CartPole return: %g\n", returns.minCoeff());
}

/// One actor's work: an episode of one env, at its own pace.
double walk(Dispatcher& dispatcher, uint32_t env) {
  const std::array mine{env};
  double total = 0;
  for (Batch batch = dispatcher.reset({.seed = 0}, mine); !batch.done(0);) {
    batch = dispatcher.step(std::array{1}, mine);
    total += batch.rewards()[0];
  }
  return total;
}

void act(const std::string& plugin) {
  const Pool pool(EnvSource::native(plugin, Value::Dict{{"length", 5}}), 4);
  Dispatcher dispatcher(pool);
  std::vector<std::future<double>> actors(pool.size());
  for (uint32_t env = 0; env < pool.size(); ++env) {
    actors[env] = std::async(std::launch::async, walk, std::ref(dispatcher), env);
  }
  std::printf("returns:");
  for (std::future<double>& actor : actors) std::printf(" %g", actor.get());
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    balance();
    act(argc > 1 ? argv[1] : "./libcorridor.so");
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
