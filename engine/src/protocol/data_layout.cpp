#include "protocol/data_layout.hpp"

#include "ringstep/engine/error.hpp"

namespace ringstep::internal {
namespace {

constexpr size_t kLargestLayout = size_t{1} << 56;

Field place(size_t& end, size_t row_bytes, uint32_t rows) {
  const size_t bytes = row_bytes * rows;
  if ((rows != 0 && row_bytes > kLargestLayout / rows) || end > kLargestLayout) {
    throw Error(ErrorCode::kResource, std::to_string(rows) + " rows of " +
                                          std::to_string(row_bytes) + " bytes fit in no memory");
  }
  // Small fields are packed, so that a single env's whole result is one cache line.
  const Field field{round_up(end, bytes < 64 ? 8 : shm::kLine), row_bytes};
  end = field.offset + bytes;
  return field;
}

}  // namespace

void SlotLayout::arrange(const Spec& spec, uint32_t rows) {
  fields.clear();
  size_t end = 0;
  for (const TensorSpec& tensor : spec.observations) {
    fields.push_back(place(end, tensor.bytes(), rows));
  }
  for (const size_t row_bytes : {spec.reward_count() * sizeof(double), size_t{1}, size_t{1}}) {
    fields.push_back(place(end, row_bytes, rows));
  }
  bytes = round_up(end, shm::kLine);
}

DataLayout::DataLayout(const Spec& spec, uint32_t rows) {
  size_t end = sizeof(shm::Header);
  for (const TensorSpec& tensor : spec.actions) {
    actions.push_back(place(end, spec.uncast_actions ? 8 * tensor.count() : tensor.bytes(), rows));
  }
  first_slot = round_up(end, shm::kLine);
  slot.arrange(spec, rows);
  final_offsets.push_back(0);
  for (const TensorSpec& tensor : spec.observations) {
    final_offsets.push_back(final_offsets.back() + round_up(tensor.bytes(), 8));
  }
}

}  // namespace ringstep::internal
