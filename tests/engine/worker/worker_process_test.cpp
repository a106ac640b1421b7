#include "worker/worker_process.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "facts.hpp"
#include "obedient.hpp"
#include "plugin/native_group.hpp"
#include "scripted.hpp"
#include "transport/local_transport.hpp"

namespace ringstep::internal {
namespace {

TEST(WorkerProcess, MayBeStartedByOtherCodeAndAdopted) {
  std::vector<pid_t> children;
  const StartProcess fork_and_adopt = [&](const Invitation& invitation, Range /*envs*/) {
    if (children.emplace_back(fork()) != 0) return os::adopt(children.back());
    WorkerProcess(invitation).serve(*make_plugin_group(OBEDIENT_ENV));
    _exit(7);
  };
  const Launch launch{[](Range) { return encode(Value::Dict{}); },
                      on_this_machine({fork_and_adopt})};
  std::string warning;
  VectorEnv envs(Pool(EnvSource(std::make_shared<Launch>(launch)), 2,
                      {.num_workers = 1,
                       .max_restarts = 1,
                       .on_warning = [&](const std::string& text) { warning = text; }}));
  EXPECT_EQ(test::ints(envs.reset({.seed = 4}).observations<int64_t>()),
            (test::Ints{0, 4, 0, 1, 5, 0}));
  EXPECT_TRUE(envs.step(std::vector<int64_t>{obedient::kStep, obedient::kDie}).truncated()[1]);
  EXPECT_TRUE(mentions(warning, {"SIGKILL", "during step"}));
  envs.pool().close();

  ASSERT_EQ(children.size(), 2U);
  int status = 0;
  for (const pid_t child : children) ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 7);
}

}  // namespace
}  // namespace ringstep::internal
