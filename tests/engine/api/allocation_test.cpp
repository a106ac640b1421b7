// Counts allocations, and makes them fail.
#include <atomic>
#include <cstdlib>

#include "scripted.hpp"

namespace {
std::atomic<size_t> allocations{0};
thread_local size_t until_failure = 0;  // The allocation that takes it from 1 to 0 fails.
}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  const bool fails = until_failure == 1;
  if (until_failure != 0) --until_failure;
  return fails ? nullptr : std::malloc(size);
}
void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void* operator new[](size_t size) { return operator new(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t) noexcept { std::free(memory); }
// NOLINTEND(misc-new-delete-overloads)

namespace ringstep::test {
namespace {

// With num_workers=0 both sides of a step run here, so one counter sees them both.
TEST(Allocation, AWarmStepWithInfosAndResetsAllocatesNothing) {
  const size_t at_start = allocations.load(std::memory_order_relaxed);
  VectorEnv envs(scripted_pool(4, 0), AutoresetMode::kSameStep);
  const Ints actions(4);
  const std::vector<uint32_t> scattered{2, 0, 3, 1};
  envs.reset();
  const auto run = [&] {
    for (int step = 0; step < 60; ++step) envs.step(actions);
    for (int step = 0; step < 60; ++step) {
      envs.send(actions, scattered);
      envs.recv(4);
    }
    return allocations.load(std::memory_order_relaxed);
  };
  const size_t warm = run();
  EXPECT_GT(warm, at_start);
  EXPECT_EQ(run(), warm);
}

/// Runs calls with their nth allocation failing. `n` grows until none makes that many.
class ShortOfMemory {
 public:
  bool next() {
    ++n_;
    return std::exchange(failed_, false);
  }
  size_t n() const { return n_; }

  /// The result of `call`, or if that fails, of `then`.
  template <class Call, class Then>
  auto run(Call&& call, Then&& then) {
    try {
      const struct Disarm {
        ~Disarm() { until_failure = 0; }
      } disarm;
      until_failure = n_;
      return call();
    } catch (const std::bad_alloc&) {
      failed_ = true;
    }
    return then();
  }
  template <class Call>
  auto retry(Call&& call) {
    return run(call, call);
  }
  template <class Call>
  Batch resume(VectorEnv& envs, Call&& call) {
    return run(call, [&] {
      std::optional<Batch> batch;
      return code_of([&] { batch = envs.step_wait(); }) ? call() : std::move(*batch);
    });
  }

 private:
  size_t n_ = 0;
  bool failed_ = true;
};

TEST(Allocation, ACallThatRunsOutOfMemoryResumesOrHasNotBegun) {
  const std::string level(300'000, 'x');  // It fills both channels.
  const ResetRequest request{.seed = 5, .options = Value::Dict{{"level", level}}};
  const Ints actions{1, 2, 3};
  const std::vector<uint32_t> scattered{2, 0, 1};
  ShortOfMemory memory;
  while (memory.next()) {
    SCOPED_TRACE(memory.n());
    // A new pool, whose buffers have yet to grow.
    const Pool pool(EnvSource::native(SCRIPTED_ENV), 3, {.num_workers = 2, .max_restarts = 1});
    VectorEnv envs(pool, AutoresetMode::kSameStep);

    const Batch first = memory.resume(envs, [&] { return envs.reset(request); });
    EXPECT_EQ(observed(first), (Ints{1, 0, 5, 1, 0, 6, 1, 0, 7}));
    EXPECT_TRUE(first.info(2)["level"].as<std::string>() == level);

    const Batch second = memory.resume(envs, [&] { return envs.step(actions); });
    EXPECT_EQ(observed(second), (Ints{2, 0, 0, 1, 1, 6, 1, 1, 7}));
    EXPECT_EQ(second.final_info(0)["step"].as<int64_t>(), 1);

    memory.retry([&] { pool.set("length", 50); });
    EXPECT_EQ(memory.retry([&] { return pool.get("length", 1); }).as<int64_t>(), 50);
    memory.retry([&] { envs.set_autoreset(request, scattered); });

    memory.retry([&] { envs.send(actions, scattered); });
    const Batch third = memory.retry([&] { return envs.recv(3); });
    ASSERT_EQ(third.size(), 3U);
    for (uint32_t row = 0; row < 3; ++row) {
      EXPECT_EQ(third.info(row)["step"].as<int64_t>(), third.env_ids()[row] == 0 ? 1 : 2);
    }
  }
  EXPECT_GT(memory.n(), 10U);
}

}  // namespace
}  // namespace ringstep::test
