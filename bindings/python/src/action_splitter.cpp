#include "action_splitter.hpp"

#include <algorithm>

namespace ringstep::python {

internal::StepActions ActionSplitter::split(nb::handle actions, const internal::Rows& rows,
                                            nb::list* parts) {
  values_.clear();
  arrays_.clear();
  // A list of another class may be a PerEnv, whose actions keep the order of their own keys.
  nb::object apart;  // the nested actions, and each env's order of keys or None
  if (tree_.has_own_batches || (PyList_Check(actions.ptr()) && !PyList_CheckExact(actions.ptr()))) {
    apart = tree_.node.attr("take_apart")(actions, rows.size());
    actions = PyTuple_GET_ITEM(apart.ptr(), 0);
  }
  const auto add_values = [&](nb::handle items) {
    values_.resize(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) writer_.value(nb::object(items[i]), values_[i]);
  };
  tree_.split(actions, [&](const SpaceTree& leaf, nb::handle part) {
    const bool is_tensor = leaf.kind == SpaceTree::Kind::kTensor;
    nb::object given = nb::borrow(part);
    if (!is_tensor || !array_dtype(part) ||
        !std::ranges::equal(shape_of(part), Shape(BatchShape(rows.size(), leaf.spec.shape)))) {
      nb::list ids;
      for (size_t i = 0; i < rows.size(); ++i) ids.append(rows[i]);
      given = leaf.node.attr("rows_of")(part, ids, uncast_);
    }
    if (parts != nullptr) parts->append(given);
    const size_t count = rows.size() * leaf.count;
    if (const auto dtype = array_dtype(given)) {
      tensors_[leaf.tensor] = {data_of(arrays_.emplace_back(contiguous(given))), *dtype, count};
      // The engine cannot mark an empty tensor as going by value, so those always do.
      if (leaf.count != 0 || !uncast_) return;
    } else if (is_tensor) {
      tensors_[leaf.tensor] = {nullptr, leaf.spec.dtype, count};
    }
    add_values(given);
  });
  if (apart.is_valid() && uncast_ && !apart[1].is_none()) add_values(nb::object(apart[1]));
  return {tensors_, values_};
}

std::optional<std::span<const Actions>> ActionSplitter::split_steps(nb::handle actions,
                                                                    size_t steps, size_t envs) {
  arrays_.clear();
  bool fits = !tree_.has_own_batches && tree_.value_leaves == 0;
  if (!fits) return std::nullopt;
  tree_.split(actions, [&](const SpaceTree& leaf, nb::handle part) {
    const std::optional<DType> dtype = array_dtype(part);
    fits = fits && dtype && leaf.count != 0 && !shape_of(part).empty() &&
           std::cmp_equal(shape_of(part)[0], steps) &&
           std::ranges::equal(shape_of(part).subspan(1), Shape(BatchShape(envs, leaf.spec.shape)));
    if (!fits) return;
    tensors_[leaf.tensor] = {data_of(arrays_.emplace_back(contiguous(part))), *dtype,
                             steps * envs * leaf.count};
  });
  if (!fits) return std::nullopt;
  return tensors_;
}

}  // namespace ringstep::python
