#pragma once

#include <vector>

#include "numpy.hpp"
#include "values/codec.hpp"

namespace ringstep::python {

/// Encodes Python objects. Plain types are handled here, and the rest by `hooks`, a
/// ringstep._codec.values.Hooks.
class ObjectWriter {
 public:
  explicit ObjectWriter(nb::object hooks) : hooks_(std::move(hooks)) {}

  /// Appends any value. If the codec cannot carry some part of it, the whole is pickled.
  void value(nb::handle object, std::string& out);

  /// Appends a dict, unless it is empty. Parts that the codec cannot carry go as the hooks decide.
  /// Throws EnvRaised if it is nested too deeply, unless the hooks take that too. If it throws, it
  /// has appended and kept nothing.
  void info(nb::handle dict, std::string& out);
  /// The dict that info() has just written, without the items that hold a Remote's object.
  nb::object without_remotes(nb::handle dict) {
    return keys_with_remotes_.empty() ? nb::borrow(dict) : copy_without_remotes(dict);
  }
  /// Lets go of an object that info() has kept. It runs no Python that could be interrupted.
  void release(uint64_t remote) const;

 private:
  enum class Outcome { kWritten, kOpaque, kTooDeep };

  Outcome plain(nb::handle object, internal::Encoder& encoder, int depth);
  Outcome items(nb::handle container, internal::Encoder& encoder, int depth);
  Outcome reduced(nb::handle object, internal::Encoder& encoder, int depth);
  Outcome info_items(nb::handle dict, internal::Encoder& encoder, int depth);
  void opaque(nb::handle object, nb::handle key, internal::Encoder& encoder);
  void forget_remotes(size_t keep);
  nb::object copy_without_remotes(nb::handle dict);

  nb::object hooks_;
  std::vector<uint64_t> remotes_;              // made for the info being written
  std::vector<nb::object> keys_with_remotes_;  // of its top level
};

}  // namespace ringstep::python
