#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.hpp"
#include "object_reader.hpp"
#include "object_writer.hpp"
#include "pool/pool_core.hpp"

namespace ringstep::python {

using internal::Turn;
using EnvIdList = std::optional<std::vector<uint32_t>>;  // nothing for all

/// A PoolCore, with the codec for its Python caller.
class PyPool {
 public:
  /// `in_caller`: the envs run in this process.
  PyPool(internal::Launch launch, uint32_t size, PoolOptions options, const nb::object& hooks,
         bool in_caller);

  /// Closing may wait for threads that need the interpreter lock.
  ~PyPool() {
    unlocked([&] { core_.reset(); });
  }

  internal::PoolCore& core() const { return *core_; }
  internal::Rows rows(const EnvIdList& ids) const {
    return ids ? internal::Rows(std::span<const uint32_t>(*ids)) : core().all();
  }
  ObjectReader& reader() { return reader_; }
  ObjectWriter& writer() { return writer_; }
  std::string encode(nb::handle object);
  /// Each item of a list, or nothing for None.
  std::vector<std::string> encode_each(nb::handle list);
  nb::list decode_each(const std::vector<std::string>& values);

  /// Runs a wait with the interpreter lock released, unless the envs need it right here.
  template <class Wait>
  std::invoke_result_t<Wait> unlocked(Wait&& wait) const {
    return in_caller_ ? wait() : without_gil(wait);
  }

 private:
  bool in_caller_;
  ObjectReader reader_;
  ObjectWriter writer_;
  std::unique_ptr<internal::PoolCore> core_;
};

inline Timeout to_timeout(std::optional<double> seconds) {
  return seconds ? Timeout(Seconds(*seconds)) : std::nullopt;
}

}  // namespace ringstep::python
