// Hints to the processor, which each compiler spells in its own way.
#pragma once

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace ringstep::os {

/// For each turn of a loop that spins.
inline void relax_core() {
#if defined(__GNUC__) && defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
  asm volatile("yield");
#elif defined(_M_X64)
  _mm_pause();
#endif
}

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#elif defined(_M_X64)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}

}  // namespace ringstep::os
