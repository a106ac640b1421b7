// With num_workers=0 both sides of a step run here, so one counter sees them both.
#include <atomic>
#include <cstdlib>

#include "scripted.hpp"

namespace {
std::atomic<size_t> allocations{0};
}

// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(size);
}
void* operator new(size_t size) { return operator new(size, std::nothrow); }
void* operator new[](size_t size) { return operator new(size, std::nothrow); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t) noexcept { std::free(memory); }
// NOLINTEND(misc-new-delete-overloads)

namespace ringstep::test {
namespace {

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

}  // namespace
}  // namespace ringstep::test
