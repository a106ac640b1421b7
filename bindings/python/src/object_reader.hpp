#pragma once

#include <unordered_map>
#include <vector>

#include "numpy.hpp"
#include "values/codec.hpp"

namespace ringstep::python {

/// Decodes what ObjectWriter, or a native env, has encoded.
class ObjectReader {
 public:
  /// A dict's key, and the key of its mask in a batched info.
  struct Key {
    nb::object name;
    nb::object mask;
  };

  explicit ObjectReader(nb::object hooks) : hooks_(std::move(hooks)) {}

  nb::handle hooks() const { return hooks_; }

  nb::object read(internal::Decoder& decoder, int depth = 0);
  nb::object read(std::string_view bytes) {
    internal::Decoder decoder(bytes);
    return read(decoder);
  }
  /// A new empty dict for no bytes. Throws Error (kCorrupt) if they hold another kind of value.
  nb::dict read_dict(std::string_view bytes);

  /// The Remotes that it has made, with their ids, until someone clears them.
  std::vector<std::pair<uint64_t, nb::object>> remotes;

  /// The same keys come at every step, so strings are interned here.
  Key key(std::string_view bytes, int depth = 0);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  nb::object hooks_;
  std::unordered_map<std::string, Key, Hash, std::equal_to<>> keys_;
};

}  // namespace ringstep::python
