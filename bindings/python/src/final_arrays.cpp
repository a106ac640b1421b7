#include "final_arrays.hpp"

#include <algorithm>
#include <cstring>

#include "protocol/flags.hpp"
#include "shm/os/processor.hpp"

namespace ringstep::python {

FinalArrays::FinalArrays(const SpaceTree& space)
    : dtype_(space.spec.dtype), shape_(space.spec.shape), bytes_(space.count * size_of(dtype_)) {}

nb::object FinalArrays::places(size_t rows) {
  nb::object places = kept_.take(NPY_OBJECT, rows, [&] { return none_array(rows); });
  PyObject** const items = data_of<PyObject*>(places);
  std::vector<uint8_t> filled(rows);
  std::transform(items, items + rows, filled.data(), [](PyObject* item) {
    const uint64_t other = std::bit_cast<uintptr_t>(item) ^ std::bit_cast<uintptr_t>(Py_None);
    return static_cast<uint32_t>(other | other >> 32) != 0;  // SSE2 compares no wider numbers.
  });
  const auto size = static_cast<uint32_t>(rows);
  const auto flags = [&](uint32_t row) { return internal::flags_at(&filled[row], size - row); };
  internal::for_each_flagged({0, size}, flags, [&](uint32_t row) { os::prefetch(items[row]); });
  internal::for_each_flagged({0, size}, flags, [&](uint32_t row) {
    nb::object item = nb::steal(std::exchange(items[row], Py_NewRef(Py_None)));
    if (is_as_new(item, shape_) && has_plain_dtype(item, dtype_) && spares_.size() < rows) {
      spares_.push_back(std::move(item));
    }
  });
  return places;
}

nb::object FinalArrays::observation(const void* data) {
  if (spares_.empty()) return copied_array(dtype_, shape_, data);
  nb::object spare = std::move(spares_.back());
  spares_.pop_back();
  std::memcpy(data_of(spare), data, bytes_);
  return spare;
}

}  // namespace ringstep::python
