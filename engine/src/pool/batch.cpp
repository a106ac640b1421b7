#include "pool/data_segment.hpp"
#include "values/codec.hpp"

namespace ringstep {
namespace {

using internal::BatchData;
using internal::RecordKind;

void check_index(const char* what, size_t index, size_t count) {
  if (index < count) return;
  throw Error(ErrorCode::kInvalidArgument, std::string("the batch has no ") + what + ' ' +
                                               std::to_string(index) + "; it has " +
                                               std::to_string(count));
}

template <class T>
std::span<T> view(const BatchData& data, const internal::Field& field) {
  return {reinterpret_cast<T*>(field.row(data.base, 0)),
          data.env_ids.size() * field.row_bytes / sizeof(T)};
}

Value dict_in(const BatchData& data, uint32_t row, RecordKind kind) {
  check_index("row", row, data.env_ids.size());
  const auto bytes = data.find(row, kind);
  return bytes ? internal::decode(*bytes) : Value::Dict{};
}

}  // namespace

std::span<const uint32_t> Batch::env_ids() const { return data_->env_ids; }
const Spec& Batch::spec() const { return data_->owner->spec(); }

std::span<std::byte> Batch::observation_bytes(size_t tensor) const {
  check_index("observation tensor", tensor, spec().observations.size());
  return view<std::byte>(*data_, data_->layout->fields[tensor]);
}

std::span<double> Batch::rewards() const { return view<double>(*data_, data_->layout->rewards()); }

std::span<uint8_t> Batch::terminated() const {
  return view<uint8_t>(*data_, data_->layout->terminated());
}

std::span<uint8_t> Batch::truncated() const {
  return view<uint8_t>(*data_, data_->layout->truncated());
}

bool Batch::done(uint32_t row) const {
  check_index("row", row, size());
  return terminated()[row] != 0 || truncated()[row] != 0;
}

Value Batch::info(uint32_t row) const { return dict_in(*data_, row, RecordKind::kInfo); }
Value Batch::final_info(uint32_t row) const { return dict_in(*data_, row, RecordKind::kFinalInfo); }

std::span<std::byte> Batch::final_observation_bytes(uint32_t row, size_t tensor) const {
  check_index("row", row, size());
  check_index("observation tensor", tensor, spec().observations.size());
  const auto bytes = data_->find(row, RecordKind::kFinalObservation);
  if (!bytes) return {};
  const size_t offset = data_->owner->layout().final_offsets[tensor];
  return {reinterpret_cast<std::byte*>(const_cast<char*>(&(*bytes)[0])) + offset,
          spec().observations[tensor].bytes()};
}

void Batch::check_type(size_t tensor, DType dtype) const {
  const DType actual = spec().observations[tensor].dtype;
  if (actual == dtype) return;
  throw Error(ErrorCode::kInvalidArgument,
              std::string("the observation is ") + name_of(actual) + ", not " + name_of(dtype));
}

}  // namespace ringstep
