#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.hpp"
#include "object_reader.hpp"
#include "object_writer.hpp"
#include "pool/pool_core.hpp"
#include "ringstep/engine/pool.hpp"

namespace ringstep::python {

using Turn = internal::PoolCore::Turn;
using EnvIdList = std::optional<std::vector<uint32_t>>;  // nothing for all

/// A Pool, with the codec for its Python caller.
class PyPool {
 public:
  PyPool(const EnvSource& source, uint32_t size, PoolOptions options, const nb::object& hooks);

  internal::PoolCore& core() const { return pool_->internals(); }
  internal::Rows rows(const EnvIdList& ids) const {
    return ids ? internal::Rows(std::span<const uint32_t>(*ids)) : core().all();
  }
  ObjectReader& reader() { return reader_; }
  ObjectWriter& writer() { return writer_; }
  std::string encode(nb::handle object);
  /// Each item of a list, or nothing for None.
  std::vector<std::string> encode_each(nb::handle list);

  /// Runs a wait with the interpreter lock released, unless the envs run right here.
  template <class Wait>
  auto unlocked(Wait&& wait) const {
    if (local_) return wait();
    const ReleasedGil released;
    return wait();
  }

  /// In one turn, so that two threads cannot get each other's replies.
  nb::list call(const EnvIdList& ids, nb::handle request);
  void start_call(const EnvIdList& ids, nb::handle request);
  nb::list wait_call(std::optional<double> timeout);
  void set(const EnvIdList& ids, nb::handle request, nb::handle values, const std::string& key);
  void drain();
  /// Reads the infos of a batch that nobody gets, so that its remote objects are released.
  void discard(const Batch& batch);
  void close(std::optional<double> timeout);

 private:
  nb::list read_replies(const std::vector<internal::CallTable::Reply>& replies);

  bool local_;
  ObjectReader reader_;
  ObjectWriter writer_;
  std::optional<Pool> pool_;
};

inline Timeout to_timeout(std::optional<double> seconds) {
  return seconds ? Timeout(Seconds(*seconds)) : std::nullopt;
}

void bind_pool(nb::module_& module);

}  // namespace ringstep::python
