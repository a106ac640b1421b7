// Everything that a caller and a worker share, byte for byte. Each word has one writer, and words
// that are written at different times lie 128 bytes apart, since cores fetch cache lines in pairs.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

namespace ringstep::shm {

/// Shared memory holds something that its protocol never writes.
struct Corrupt : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr uint64_t kMagic = 0x70657473676e6972;  // "ringstep"
inline constexpr uint32_t kLayoutVersion = 11;
inline constexpr size_t kLine = 128;
inline constexpr uint32_t kCommandCells = 32;
inline constexpr size_t kCommandBytes = 56;
inline constexpr uint32_t kChannelBytes = 128 * 1024;

/// Counters wrap around, so compare only their differences. They start just below the wrap, so
/// that every run crosses it and no test can miss a mistake there.
using Word = std::atomic<uint32_t>;
inline constexpr uint32_t kFirstCount = 0U - kCommandCells;

/// Starts every segment.
struct alignas(kLine) Header {
  uint64_t magic;
  uint32_t version;
  uint32_t reserved;
  uint64_t bytes;
};

/// Written by the caller. A command and its sequence number arrive in one cache line.
struct alignas(kLine) CommandCell {
  Word sequence;
  alignas(8) std::array<std::byte, kCommandBytes> command;
};

struct BellWords {
  alignas(kLine) Word sleeping;  // by the sleeper: 0 while awake, else the value that rung will get
  Word awaited;                  // by the sleeper: the waker that it wants to be woken by
  alignas(kLine) Word rung;      // the futex, and the one word with several writers, who only add 1
};

/// The segment that holds the caller's bell, which all its workers ring.
struct CallerBell {
  Header header;
  BellWords words;
};

/// The stage at which a wait begins. It goes on to the later ones; see Waiter.
enum class WaitStage : uint8_t { kSpin, kYield, kSleep };

/// How a worker waits for commands.
struct WaitPolicy {
  WaitStage first_stage = WaitStage::kSleep;
  bool never_sleeps = false;
  bool shares_home = false;  // with other workers
  int32_t home_core = -1;    // the core that it should prefer, if any
};

/// Written by the worker, and read by the caller now and then. No other access depends on these.
struct alignas(kLine) Gauges {
  std::atomic<uint64_t> activity;
  std::atomic<uint64_t> busy_ns;
  std::atomic<uint64_t> slowest_ns;
  Word slowest_row;
};

using Mailbox = std::array<uint64_t, 7>;

/// One worker's control segment.
struct Control {
  Header header;
  std::array<CommandCell, kCommandCells> commands;

  // By the worker. The caller polls these, so they share a cache line. A result that is small
  // enough for the mailbox then arrives in the same transfer as `finished`.
  alignas(kLine) Word finished;
  Word up_written;
  Mailbox mailbox;

  alignas(kLine) Word down_read;     // by the worker
  alignas(kLine) Word stalled;       // by the worker: it waits for the caller to move bytes
  alignas(kLine) Word down_written;  // by the caller
  alignas(kLine) Word up_read;       // by the caller
  Word wanted;  // by the caller: the value of `finished` that it waits for, or 0 for any

  BellWords worker_bell;

  // By the caller, before the worker starts.
  alignas(kLine) uint32_t worker;  // its number, as a waker of the caller's bell
  WaitPolicy wait_policy;
  Word halted;  // by the caller, seldom: the serial of a rollout that nobody will read

  Gauges gauges;

  alignas(kLine) std::array<char, kChannelBytes> down;  // caller to worker
  alignas(kLine) std::array<char, kChannelBytes> up;    // worker to caller
};

static_assert(std::atomic<uint64_t>::is_always_lock_free && sizeof(Word) == 4);
static_assert((kCommandCells & (kCommandCells - 1)) == 0, "indices must survive the wrap");
static_assert((kChannelBytes & (kChannelBytes - 1)) == 0, "indices must survive the wrap");

// A change to any of these needs a new kLayoutVersion.
static_assert(offsetof(Header, version) == 8 && offsetof(Header, bytes) == 16);
static_assert(offsetof(CommandCell, command) == 8 && sizeof(CommandCell) == 128);
static_assert(offsetof(BellWords, awaited) == 4 && offsetof(BellWords, rung) == 128);
static_assert(offsetof(CallerBell, words) == 128 && sizeof(CallerBell) == 384);
static_assert(offsetof(Control, commands) == 128);
static_assert(offsetof(Control, finished) == 4224 && offsetof(Control, up_written) == 4228);
static_assert(offsetof(Control, mailbox) == 4232);
static_assert(offsetof(Control, down_read) == 4352 && offsetof(Control, stalled) == 4480);
static_assert(offsetof(Control, down_written) == 4608 && offsetof(Control, up_read) == 4736);
static_assert(offsetof(Control, worker_bell) == 4864 && offsetof(Control, worker) == 5120);
static_assert(offsetof(Control, wanted) == 4740 && offsetof(Control, halted) == 5132);
static_assert(offsetof(Control, gauges) == 5248 && offsetof(Control, down) == 5376);
static_assert(sizeof(Control) == 5376 + 2 * size_t{kChannelBytes});

/// Sets the counters of a zeroed control block, before a worker sees it.
inline void initialize(Control& control) {
  for (CommandCell& cell : control.commands) {
    cell.sequence.store(kFirstCount, std::memory_order_relaxed);
  }
  for (Word* word : {&control.finished, &control.up_written, &control.up_read,
                     &control.down_written, &control.down_read}) {
    word->store(kFirstCount, std::memory_order_relaxed);
  }
}

}  // namespace ringstep::shm
