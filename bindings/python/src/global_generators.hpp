#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "numpy.hpp"

namespace ringstep::python {

/// Gives each env of a worker its own state of the global generators of `random`, NumPy and
/// PyTorch, by copying that state in and out of the generator's memory.
/// ringstep._state.generator_layouts finds that memory.
///
/// An env has only a seed until it first uses a generator. A *trapped* generator, one whose drawing
/// functions are wrapped, reports an env's first draw, so envs that never draw cost no copy.
/// Between envs it holds the process's own state, whose first words show whether an env has seeded
/// it instead. Other generators are copied for each env.
///
/// All of this needs the interpreter lock.
class GlobalGenerators {
 public:
  static constexpr uint32_t kNobody = ~0U;
  enum Kind : uint8_t { kRandom, kNumpy, kTorch, kKinds };

  /// `local`: the envs run in the caller, and use its generators unless take() is called.
  /// `seeds_globals`: the pool's option.
  GlobalGenerators(uint32_t count, bool local, bool seeds_globals);
  GlobalGenerators(const GlobalGenerators&) = delete;
  ~GlobalGenerators();

  /// `layout` is a ringstep._state.generator_layouts.Layout.
  void add(Kind kind, nb::handle layout, bool trapped);
  /// A function that calls `original`, a method of `random`'s generator, after before_draw().
  static nb::object trap(nb::handle original);

  /// From now on the generators are this env's, or with kNobody the process's.
  void enter(uint32_t env) {
    if (env == current_) return;
    if (must_switch_ || env == kNobody || has_state_[env] != 0 || was_seeded()) [[unlikely]] {
      return switch_to(env);
    }
    current_ = env;
  }
  /// An env that is alone in its process keeps the generators, for its threads and handlers.
  void end_command() noexcept {
    if (local_ || seeds_.size() > 1) enter(kNobody);
  }

  // The rest are about the current env.
  void on_seeded_reset(uint64_t seed);
  /// A trapped generator is about to be read.
  void before_draw(Kind kind);
  /// Forgets the env's states, which then follow from this seed.
  void set_seed(uint64_t seed);
  uint64_t seed() const { return seeds_[current_]; }
  /// The generator's state as it is now becomes the env's own.
  void take(Kind kind);
  /// Seeded resets will leave this generator alone.
  void keep_seed(Kind kind) { generators_[kind].envs[current_].keeps_seed = true; }
  /// A bit for each generator whose state no longer follows from the seed.
  uint32_t used();
  /// With `local`: a bit for each of the caller's generators that any env has used.
  uint32_t callers_used() const { return callers_used_; }

 private:
  static constexpr size_t kFingerprintBytes = 32;
  using Fingerprint = std::array<std::byte, 2 * kFingerprintBytes>;

  struct PerEnv {
    bool has_state = false;
    bool used = false;
    bool keeps_seed = false;
    nb::object normal;  // the second draw that `random.gauss` has cached
  };

  struct Generator {
    /// The state's first and last bytes, of which any use changes one.
    Fingerprint read_fingerprint() const;
    void copy_out(std::byte* to) const;
    void copy_in(const std::byte* from);
    std::byte* state_of(uint32_t env) const { return &states[env * fresh.size()]; }

    std::span<std::byte> state, normal;  // `normal`: NumPy's cached normal draw, stored apart
    std::vector<std::byte> fresh;        // both, just after seeding
    size_t words_at = 0;
    std::optional<size_t> seed_at;
    nb::object owner;
    bool trapped = false;

    std::vector<PerEnv> envs;
    std::unique_ptr<std::byte[]> states;  // of the envs
    std::vector<std::byte> process_state;
    std::atomic<bool> loaded = false;  // whether it holds the current env's state
    Fingerprint fingerprint{};         // when it was last copied in or out
  };

  /// Whether something has written to a trapped generator that holds the process's state.
  bool was_seeded() const {
    const auto differs = [](const Generator& each) {
      return std::memcmp(each.state.data(), each.fingerprint.data(), 16) != 0;
    };
    return differs(generators_[kRandom]) || differs(generators_[kNumpy]);
  }
  void switch_to(uint32_t env) noexcept;
  void store(Kind kind);
  void load(Kind kind);
  void unload(Kind kind);
  void note_process_state(Kind kind);
  void forget(Kind kind);
  bool wants(Kind kind, uint32_t env) const;
  void update_flags();
  static void trap_numpy(nb::handle address);
  static void before_draw_without_lock();

  bool local_, seeds_globals_;
  std::array<Generator, kKinds> generators_;
  std::vector<uint64_t> seeds_;
  std::vector<uint8_t> has_state_;  // of any generator
  uint32_t current_ = kNobody;
  bool must_switch_ = true;  // whether enter() has work, whichever env comes next
  uint32_t callers_used_ = 0;
  nb::object numpy_lock_;
};

}  // namespace ringstep::python
