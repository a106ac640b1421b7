#include <cstdlib>

#include "fixture.hpp"

namespace {
thread_local size_t allocations = 0;
}

// These replace the library's too.
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(std::max<size_t>(bytes, 1));
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

TEST_F(CApi, AStepAllocatesNothing) {
  open(RINGSTEP_NEXT_STEP, "ringstep/Probe-v0");
  ASSERT_OK(reset());
  const Numbers orders{0, 0};
  for (int i = 0; i < 100; ++i) ASSERT_OK(step(orders));
  const size_t before = allocations;
  for (int i = 0; i < 200; ++i) ASSERT_OK(step(orders));
  EXPECT_EQ(allocations, before);

  const ringstep_value* info = nullptr;
  ASSERT_OK(ringstep_batch_info(&batch, 0, &info));
  EXPECT_GT(allocations, before) << "the count does not see into the library";
}
