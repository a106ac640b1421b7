#include "chosen_actions.hpp"

#include <cstring>

namespace ringstep::python {
namespace {

nb::object copy_of(nb::handle part) {
  if (array_dtype(part)) return own(PyArray_NewCopy(as_array(part), NPY_CORDER));
  return nb::module_::import_("copy").attr("deepcopy")(part);
}

}  // namespace

bool ChosenActions::fits(const nb::list& parts) const {
  if (arrays_.size() != parts.size()) return false;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    if (array_dtype(parts[i]) != array_dtype(arrays_[i])) return false;
    const BatchShape shape(envs_, shape_of(arrays_[i]).subspan(1));
    if (!std::ranges::equal(shape_of(parts[i]), Shape(shape))) return false;
  }
  return true;
}

void ChosenActions::put(uint32_t step, const nb::list& parts) {
  if (step == 0) {
    arrays_.clear();
    for (const nb::handle part : parts) {
      const std::optional<DType> dtype = array_dtype(part);
      if (!dtype) break;
      const BatchShape shape(size_t{steps_} * envs_, shape_of(part).subspan(1));
      arrays_.push_back(empty_array(*dtype, shape));
    }
  }
  steps_in_arrays_ = std::min(steps_in_arrays_, step);
  later_.resize(step - steps_in_arrays_);
  if (later_.empty() && fits(parts)) {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const nb::object part = contiguous(parts[i]);
      const size_t bytes = PyArray_NBYTES(as_array(part));
      if (bytes != 0) std::memcpy(data_of<char>(arrays_[i]) + step * bytes, data_of(part), bytes);
    }
    ++steps_in_arrays_;
    return;
  }
  nb::list copies;
  for (const nb::handle part : parts) copies.append(copy_of(part));
  later_.push_back(std::move(copies));
}

nb::list ChosenActions::pieces(uint32_t steps) const {
  nb::list all;
  const uint32_t joined = std::min(steps, steps_in_arrays_);
  if (joined != 0) {
    nb::list parts;
    for (const nb::object& array : arrays_) parts.append(array[nb::slice(size_t{joined} * envs_)]);
    all.append(parts);
  }
  for (uint32_t step = joined; step < steps; ++step) all.append(later_[step - steps_in_arrays_]);
  return all;
}

}  // namespace ringstep::python
