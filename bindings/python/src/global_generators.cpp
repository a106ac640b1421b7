#include "global_generators.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <numpy/random/bitgen.h>

#include "bind.hpp"
#include "gil.hpp"

namespace ringstep::python {
namespace {

constexpr size_t kTwisterWords = 624;

/// The instance that the traps report to. One is enough, since a process has one worker.
GlobalGenerators* trapping = nullptr;
bitgen_t untrapped_numpy;

/// SplitMix64. Snapshots hold seeds, so what follows from one must never change.
uint64_t next_word(uint64_t& counter) {
  uint64_t word = counter += 0x9E3779B97F4A7C15;
  word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9;
  word = (word ^ (word >> 27)) * 0x94D049BB133111EB;
  return word ^ (word >> 31);
}

std::span<std::byte> memory_at(nb::handle place) {
  const auto [address, size] = nb::cast<std::pair<uintptr_t, size_t>>(place);
  return {reinterpret_cast<std::byte*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

/// Calls a method where no exception can be raised. These calls fail only if memory runs out.
void call_quietly(nb::handle object, const char* method) {
  if (!nb::steal(PyObject_CallMethod(object.ptr(), method, nullptr)).is_valid()) PyErr_Clear();
}

PyObject* gauss_next_name() {
  static PyObject* const name = PyUnicode_InternFromString("gauss_next");
  return name;
}

/// The methods that `trap` has wrapped, which are never freed.
template <int kIndex>
struct TrappedMethod {
  static PyObject* call(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t count) {
    if (trapping != nullptr) trapping->before_draw(GlobalGenerators::kRandom);
    return PyObject_Vectorcall(original, arguments, count, nullptr);
  }

  static nb::object wrap(nb::handle method, const char* name) {
    static PyMethodDef definition{
        name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&call)), METH_FASTCALL};
    original = method.inc_ref().ptr();
    return own(PyCFunction_New(&definition, nb::getattr(method, "__self__").ptr()));
  }

  static inline PyObject* original = nullptr;
};

}  // namespace

GlobalGenerators::Fingerprint GlobalGenerators::Generator::read_fingerprint() const {
  Fingerprint now;
  std::memcpy(now.data(), state.data(), kFingerprintBytes);
  std::memcpy(&now[kFingerprintBytes], state.last(kFingerprintBytes).data(), kFingerprintBytes);
  return now;
}

void GlobalGenerators::Generator::copy_out(std::byte* to) const {
  std::ranges::copy(normal, std::ranges::copy(state, to).out);
}

void GlobalGenerators::Generator::copy_in(const std::byte* from) {
  std::copy_n(from, state.size(), state.data());
  std::copy_n(from + state.size(), normal.size(), normal.data());
  fingerprint = read_fingerprint();
}

GlobalGenerators::GlobalGenerators(uint32_t count, bool local, bool seeds_globals)
    : local_(local), seeds_globals_(seeds_globals), seeds_(count), has_state_(count) {
  if (!local) trapping = nullptr;  // This may be the fork of another pool's worker.
}

GlobalGenerators::~GlobalGenerators() {
  if (trapping == this) trapping = nullptr;
}

void GlobalGenerators::add(Kind kind, nb::handle layout, bool trapped) {
  Generator& added = generators_.at(kind);
  const nb::bytes fresh(layout.attr("fresh"));
  const auto* start = static_cast<const std::byte*>(fresh.data());
  added.fresh.assign(start, start + fresh.size());
  added.words_at = nb::cast<size_t>(layout.attr("words_at"));
  added.seed_at = nb::cast<std::optional<size_t>>(layout.attr("seed_at"));
  added.owner = layout.attr("owner");
  added.envs.resize(seeds_.size());
  added.states = std::make_unique_for_overwrite<std::byte[]>(seeds_.size() * fresh.size());
  added.process_state.resize(fresh.size());
  added.normal = memory_at(layout.attr("normal"));
  if (kind == kNumpy) numpy_lock_ = added.owner.attr("lock");
  if (kind == kNumpy && trapped) trap_numpy(added.owner.attr("ctypes").attr("bit_generator"));
  if (trapped) trapping = this;
  added.trapped = trapped;
  added.state = memory_at(layout.attr("state"));
  note_process_state(kind);
  if (current_ != kNobody && wants(kind, current_)) load(kind);
  update_flags();
}

nb::object GlobalGenerators::trap(nb::handle original) {
  if (original.attr("__name__").equal(nb::str("random"))) {
    return TrappedMethod<0>::wrap(original, "random");
  }
  return TrappedMethod<1>::wrap(original, "getrandbits");
}

/// NumPy draws through a table of functions. This replaces them with ones that report a draw first,
/// and np.random.set_bit_generator later copies the table.
void GlobalGenerators::trap_numpy(nb::handle address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto& table = *reinterpret_cast<bitgen_t*>(nb::cast<uintptr_t>(address.attr("value")));
  static constexpr auto kTrapped = []<auto kFunction>() {
    return [](void* state) {
      before_draw_without_lock();
      return (untrapped_numpy.*kFunction)(state);
    };
  };
  // A forked worker may have inherited the traps.
  if (untrapped_numpy.state == nullptr) untrapped_numpy = table;
  table.next_uint64 = kTrapped.operator()<&bitgen_t::next_uint64>();
  table.next_uint32 = kTrapped.operator()<&bitgen_t::next_uint32>();
  table.next_double = kTrapped.operator()<&bitgen_t::next_double>();
  table.next_raw = kTrapped.operator()<&bitgen_t::next_raw>();
}

/// NumPy fills arrays without the interpreter lock, so this takes it for an env's first draw.
void GlobalGenerators::before_draw_without_lock() {
  if (trapping == nullptr || trapping->generators_[kNumpy].loaded.load(std::memory_order_relaxed)) {
    return;
  }
  const nb::gil_scoped_acquire lock;
  if (trapping != nullptr) trapping->before_draw(kNumpy);
}

void GlobalGenerators::before_draw(Kind kind) {
  Generator& generator = generators_[kind];
  if (generator.loaded || !generator.trapped) return;
  must_switch_ = true;
  if (current_ == kNobody) return;
  if (generator.read_fingerprint() == generator.fingerprint) load(kind);
  take(kind);
}

bool GlobalGenerators::wants(Kind kind, uint32_t env) const {
  const Generator& generator = generators_[kind];
  if (env == kNobody || generator.state.empty()) return false;
  return generator.envs[env].has_state || !(generator.trapped || local_);
}

void GlobalGenerators::switch_to(uint32_t env) noexcept {
  // A thread of an env may be drawing, without the interpreter lock.
  const bool locks = generators_[kNumpy].loaded || wants(kNumpy, env);
  if (locks) call_quietly(numpy_lock_, "acquire");
  for (const Kind kind : {kRandom, kNumpy, kTorch}) store(kind);
  current_ = env;
  for (const Kind kind : {kRandom, kNumpy, kTorch}) wants(kind, env) ? load(kind) : unload(kind);
  update_flags();
  if (locks) call_quietly(numpy_lock_, "release");
}

void GlobalGenerators::update_flags() {
  const auto has_work = [&](const Generator& each) {
    return !each.state.empty() && (each.loaded || !(each.trapped || local_));
  };
  must_switch_ = std::ranges::any_of(generators_, has_work) || generators_[kNumpy].state.empty() ||
                 (local_ && current_ == kNobody);
}

/// Notes what has happened to a generator since it was last copied.
void GlobalGenerators::store(Kind kind) {
  Generator& generator = generators_[kind];
  if (generator.state.empty()) return;
  const bool changed = generator.read_fingerprint() != generator.fingerprint;
  if (!generator.loaded) {
    if (!changed) return;
    if (current_ != kNobody && local_) callers_used_ |= 1U << kind;
    if (current_ == kNobody || local_) return note_process_state(kind);
    take(kind);  // The env has seeded it.
  }
  PerEnv& own = generator.envs[current_];
  own.used = own.used || changed;
  if (!own.used) return;
  generator.copy_out(generator.state_of(current_));
  if (kind != kRandom) return;
  own.normal = nb::steal(PyObject_GetAttr(generator.owner.ptr(), gauss_next_name()));
}

/// Saves what the generator holds now as the process's own state, which belongs to no env.
void GlobalGenerators::note_process_state(Kind kind) {
  Generator& generator = generators_[kind];
  generator.fingerprint = generator.read_fingerprint();
  if (local_) return;
  // Normal draws come in pairs, and the second is cached. Drop it: an env that took it would make
  // no draw, so the trap would not notice.
  if (generator.trapped) {
    std::ranges::fill(generator.normal, std::byte{0});
    if (kind == kRandom) PyObject_SetAttr(generator.owner.ptr(), gauss_next_name(), Py_None);
  }
  generator.copy_out(generator.process_state.data());
}

void GlobalGenerators::load(Kind kind) {
  Generator& generator = generators_[kind];
  if (local_ && !generator.loaded) generator.copy_out(generator.process_state.data());
  PerEnv& own = generator.envs[current_];
  std::byte* state = generator.state_of(current_);
  if (!std::exchange(own.has_state, true)) {
    std::ranges::copy(generator.fresh, state);
    uint64_t counter = seeds_[current_];
    counter = next_word(counter) + kind;
    counter = next_word(counter);
    if (generator.seed_at) std::memcpy(state + *generator.seed_at, &counter, sizeof(uint32_t));
    for (size_t at = 0; at < kTwisterWords * sizeof(uint32_t); at += sizeof(uint64_t)) {
      const uint64_t word = next_word(counter);
      std::memcpy(state + generator.words_at + at, &word, sizeof word);
    }
  }
  generator.copy_in(state);
  generator.loaded = true;
  has_state_[current_] = 1;
  if (kind != kRandom) return;
  PyObject* normal = own.normal.is_valid() ? own.normal.ptr() : Py_None;
  PyObject_SetAttr(generator.owner.ptr(), gauss_next_name(), normal);
}

void GlobalGenerators::unload(Kind kind) {
  Generator& generator = generators_[kind];
  if (!generator.loaded) return;
  generator.loaded = false;
  generator.copy_in(generator.process_state.data());
  if (kind == kRandom) PyObject_SetAttr(generator.owner.ptr(), gauss_next_name(), Py_None);
}

void GlobalGenerators::take(Kind kind) {
  Generator& generator = generators_.at(kind);
  PerEnv& own = generator.envs.at(current_);
  if (local_ && !generator.loaded) load(kind);
  own.has_state = own.used = true;
  generator.loaded = true;
  has_state_[current_] = 1;
  must_switch_ = true;
}

void GlobalGenerators::forget(Kind kind) {
  Generator& generator = generators_[kind];
  if (generator.state.empty()) return;
  store(kind);
  PerEnv& own = generator.envs[current_];
  own = {.keeps_seed = own.keeps_seed};
  wants(kind, current_) ? load(kind) : unload(kind);
}

void GlobalGenerators::set_seed(uint64_t seed) {
  seeds_.at(current_) = seed;
  for (const Kind kind : {kRandom, kNumpy, kTorch}) forget(kind);
}

void GlobalGenerators::on_seeded_reset(uint64_t seed) {
  if (!seeds_globals_) return;
  seeds_[current_] = seed;
  for (const Kind kind : {kRandom, kNumpy, kTorch}) {
    const Generator& generator = generators_[kind];
    if (!generator.state.empty() && !generator.envs[current_].keeps_seed) forget(kind);
  }
}

uint32_t GlobalGenerators::used() {
  uint32_t bits = 0;
  for (const Kind kind : {kRandom, kNumpy, kTorch}) {
    store(kind);
    const Generator& generator = generators_[kind];
    if (generator.loaded && generator.envs[current_].used) bits |= 1U << kind;
  }
  return bits;
}

void bind_global_generators(nb::module_& module) {
  using Generators = GlobalGenerators;
  nb::class_<Generators> bound(module, "GlobalGenerators");
  nb::enum_<Generators::Kind>(bound, "Kind", nb::is_arithmetic())
      .value("RANDOM", Generators::kRandom)
      .value("NUMPY", Generators::kNumpy)
      .value("TORCH", Generators::kTorch);
  bound.def(nb::init<uint32_t, bool, bool>())
      .def("add", &Generators::add)
      .def_static("trap", &Generators::trap)
      .def("enter", &Generators::enter)
      .def("leave", [](Generators& own) { own.enter(Generators::kNobody); })
      .def("before_draw", &Generators::before_draw)
      .def("set_seed", &Generators::set_seed)
      .def("on_seeded_reset", &Generators::on_seeded_reset)
      .def("take", &Generators::take)
      .def("keep_seed", &Generators::keep_seed)
      .def_prop_ro("seed", &Generators::seed)
      .def_prop_ro("used", &Generators::used)
      .def_prop_ro("callers_used", &Generators::callers_used);
}

}  // namespace ringstep::python
