// Windows has no fork.
#include "shm/os/fork.hpp"

#include "shm/os/fork_copy.hpp"

namespace ringstep::os {

constinit std::atomic<uint32_t> fork_depth{0};

ForkCopy::ForkCopy(std::span<std::byte> /*memory*/) noexcept {}
ForkCopy::~ForkCopy() { free_copy(); }
void ForkCopy::free_copy() {}

}  // namespace ringstep::os
