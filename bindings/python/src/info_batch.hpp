#pragma once

#include <unordered_map>
#include <vector>

#include "object_reader.hpp"

namespace ringstep::python {

/// Batches infos as Gymnasium does: an array for each key, and a mask under "_key". A key whose
/// values all have one numeric type goes from bytes to array with no Python object in between.
class InfoBatch {
 public:
  InfoBatch(ObjectReader& reader, size_t rows, int depth = 0)
      : reader_(reader), rows_(rows), depth_(depth) {}

  /// Rows come in order. The bytes, an encoded dict, must outlive this.
  void add(uint32_t row, std::string_view dict);
  /// Comes before the first add_final(), with an array of None for the observations.
  void begin_finals(nb::object places);
  bool has_finals() const { return places_.is_valid(); }
  /// An episode's end in kSameStep mode. `dict` may be empty.
  void add_final(uint32_t row, nb::object observation, std::string_view dict);

  nb::dict finish();

 private:
  struct Entry {
    uint32_t row;
    std::string_view bytes;
  };
  struct Column {
    std::string_view key;
    std::vector<Entry> entries;
  };

  Column& column(std::string_view key, bool known_new);
  std::optional<size_t> find(std::string_view key);
  nb::object merge(const Column& column);
  nb::object merge_alike(const Column& column) const;
  nb::object merge_objects(const Column& column);

  ObjectReader& reader_;
  size_t rows_;
  int depth_;
  std::vector<Column> columns_;
  size_t next_ = 0;  // Envs mostly give their keys in one order, so look here first.
  std::unordered_map<std::string_view, size_t> index_;  // made only if there are many columns
  size_t indexed_ = 0;
  // The columns of final observations and infos have entries only for what these two do not say.
  nb::object places_, ended_;
  size_t final_info_ = 0;  // in `columns_`
};

}  // namespace ringstep::python
