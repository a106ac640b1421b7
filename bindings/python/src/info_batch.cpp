#include "info_batch.hpp"

#include <algorithm>

namespace ringstep::python {

using internal::Decoder;
using internal::Tag;
using internal::Token;

namespace {

const std::string kFinalObs = internal::encode("final_obs");
const std::string kFinalInfo = internal::encode("final_info");

}  // namespace

std::optional<size_t> InfoBatch::find(std::string_view key) {
  constexpr size_t kNearby = 16;
  for (size_t tried = 0; tried < std::min(columns_.size(), kNearby); ++tried, ++next_) {
    if (next_ >= columns_.size()) next_ = 0;
    if (columns_[next_].key == key) return next_;
  }
  if (columns_.size() <= kNearby) return std::nullopt;
  for (; indexed_ < columns_.size(); ++indexed_) index_.emplace(columns_[indexed_].key, indexed_);
  const auto found = index_.find(key);
  return found == index_.end() ? std::nullopt : std::optional(found->second);
}

InfoBatch::Column& InfoBatch::column(std::string_view key, bool known_new) {
  if (const std::optional<size_t> found = known_new ? std::nullopt : find(key)) {
    next_ = *found + 1;
    return columns_[*found];
  }
  Column& column = columns_.emplace_back(Column{key});
  if (known_new) column.entries.reserve(std::min<size_t>(rows_, 64));
  return column;
}

void InfoBatch::add(uint32_t row, std::string_view dict) {
  Decoder decoder(dict);
  const bool first = columns_.empty();
  for (int64_t left = decoder.next(Tag::kDict).integer; left > 0; --left) {
    Column& target = column(decoder.skip(depth_), first);
    target.entries.push_back({row, decoder.skip(depth_)});
  }
}

void InfoBatch::begin_finals(nb::object places) {
  column(kFinalObs, false);
  const Column& infos = column(kFinalInfo, false);
  final_info_ = &infos - columns_.data();
  ended_ = zero_array(DType::kBool, BatchShape(rows_, {}));
  places_ = std::move(places);
}

void InfoBatch::add_final(uint32_t row, nb::object observation, std::string_view dict) {
  set_object(places_, row, std::move(observation));
  data_of<uint8_t>(ended_)[row] = 1;
  if (!dict.empty()) columns_[final_info_].entries.push_back({row, dict});
}

nb::dict InfoBatch::finish() {
  nb::dict infos;
  for (const Column& column : columns_) {
    const ObjectReader::Key key = reader_.key(column.key);
    const bool of_finals = has_finals() && (column.key == kFinalObs || column.key == kFinalInfo);
    const nb::object mask = of_finals
                                ? copied_array(DType::kBool, shape_of(ended_), data_of(ended_))
                                : zero_array(DType::kBool, BatchShape(rows_, {}));
    for (const Entry& entry : column.entries) data_of<uint8_t>(mask)[entry.row] = 1;
    infos[key.name] = merge(column);
    infos[key.mask] = mask;
  }
  return infos;
}

nb::object InfoBatch::merge(const Column& column) {
  if (column.key == kFinalObs) return merge_objects(column);
  const auto is_dict = [](const Entry& entry) {
    return static_cast<Tag>(entry.bytes[0]) == Tag::kDict;
  };
  if (std::ranges::all_of(column.entries, is_dict)) {
    InfoBatch nested(reader_, rows_, depth_ + 1);
    for (const Entry& entry : column.entries) nested.add(entry.row, entry.bytes);
    return nested.finish();
  }
  nb::object array = merge_alike(column);
  return array.is_valid() ? array : merge_objects(column);
}

nb::object InfoBatch::merge_alike(const Column& column) const {
  const std::string_view first = column.entries[0].bytes;
  Decoder decoder(first);
  const Token token = decoder.next();
  DType dtype = token.dtype;
  if (token.tag == Tag::kInt) dtype = DType::kInt64;
  if (token.tag == Tag::kFloat) dtype = DType::kFloat64;
  // Gymnasium keeps np.bool_ as objects, since it is no np.number.
  if (dtype == DType::kBool && token.tag != Tag::kBool && token.tag != Tag::kArray) return {};

  // Encoded values of one type and shape start with the same header, and end with their elements.
  const size_t size = token.tag == Tag::kArray ? token.bytes.size() : size_of(dtype);
  const std::string_view head = first.substr(0, first.size() - size);
  for (const Entry& entry : column.entries) {
    if (!entry.bytes.starts_with(head)) return {};
  }
  nb::object array = zero_array(dtype, BatchShape(rows_, {token.shape, token.rank}));
  for (const Entry& entry : column.entries) {
    entry.bytes.copy(data_of<char>(array) + entry.row * size, size, head.size());
  }
  return array;
}

nb::object InfoBatch::merge_objects(const Column& column) {
  nb::object array = has_finals() && column.key == kFinalObs ? places_ : none_array(rows_);
  for (const Entry& entry : column.entries) set_object(array, entry.row, reader_.read(entry.bytes));
  if (column.key == kFinalObs) return array;
  PyObject* first = data_of<PyObject*>(array)[column.entries[0].row];
  const bool stays_objects = PyUnicode_Check(first) || first == Py_None || PyList_Check(first) ||
                             PyTuple_Check(first) || PyArray_IsScalar(first, Bool);
  if (stays_objects) return array;
  nb::list rows;
  for (const Entry& entry : column.entries) rows.append(entry.row);
  return reader_.hooks().attr("merge_column")(array, rows);
}

}  // namespace ringstep::python
