#include "batch_reader.hpp"

#include <cmath>

#include "info_batch.hpp"

namespace ringstep::python {

using internal::Decoder;
using internal::RecordKind;

namespace {

nb::object ids_of(const internal::BatchData& batch) {
  nb::object ids = empty_array(DType::kInt64, BatchShape(batch.env_ids.size(), {}));
  std::ranges::copy(batch.env_ids, data_of<int64_t>(ids));
  return ids;
}

/// Goes through a batch's records, for one who asks for its rows in order.
class RecordsByRow {
 public:
  explicit RecordsByRow(const internal::BatchData& batch) : batch_(batch), rest_(batch.places) {}

  /// Moves on to this row.
  void go_to(uint32_t row) {
    while (!rest_.empty() && rest_[0].row < row) rest_ = rest_.subspan(1);
    size_t count = 0;
    while (count < rest_.size() && rest_[count].row == row) ++count;
    own_ = rest_.first(count);
    rest_ = rest_.subspan(count);
  }
  bool empty() const { return own_.empty(); }
  std::optional<std::string_view> find(RecordKind kind) const {
    const auto found = std::ranges::find(own_, kind, &internal::BatchData::RecordPlace::kind);
    return found == own_.end() ? std::nullopt : std::optional(batch_.text(*found));
  }
  std::string_view text(RecordKind kind) const { return find(kind).value_or(std::string_view()); }

 private:
  const internal::BatchData& batch_;
  std::span<const internal::BatchData::RecordPlace> own_, rest_;
};

nb::object interned(const char* text) { return own(PyUnicode_InternFromString(text)); }

}  // namespace

BatchReader::BatchReader(Batch batch, const SpaceTree& space, ObjectReader& reader)
    : data_(batch.internals()),
      layout_(*data_.layout),
      spec_(batch.spec()),
      batch_(std::move(batch)),
      space_(space),
      reader_(reader) {}

nb::handle BatchReader::owner() {
  if (!owner_.is_valid()) {
    owner_ = nb::capsule(new Batch(std::move(batch_)),
                         [](void* batch) noexcept { delete static_cast<Batch*>(batch); });
  }
  return owner_;
}

nb::object env_ids_of(const Batch& batch) { return ids_of(batch.internals()); }

nb::tuple BatchReader::read(Format format, nb::handle reset_infos, FinalArrays& finals) {
  if (format == Format::kGymnasium) return for_gymnasium(finals);
  if (format == Format::kListed) return with_infos(listed_infos());
  if (format == Format::kTianshou) return with_infos(tianshou_infos());
  if (format == Format::kObservations) return for_policy(reset_infos);
  if (format == Format::kSingle) return for_single();
  return for_sb3(reset_infos, format == Format::kSb3Float32 ? DType::kFloat32 : DType::kFloat64);
}

nb::object BatchReader::array(const internal::Field& which, DType dtype, Shape shape) {
  if (!is_worth_leasing(which.row_bytes * rows(), layout_.bytes)) {
    return copied_array(dtype, BatchShape(rows(), shape), field(which));
  }
  return borrowed_array(dtype, BatchShape(rows(), shape), field(which), owner());
}

nb::object BatchReader::observations() {
  std::vector<Decoder> values;
  nb::object batch = space_.join([&](const SpaceTree& leaf) -> nb::object {
    if (leaf.kind == SpaceTree::Kind::kValue) {
      while (values.size() < rows())
        values.emplace_back(record(values.size(), RecordKind::kValues));
      nb::list items;
      for (uint32_t row = 0; row < rows(); ++row) {
        const bool is_missing = data_.failed && data_.find(row, RecordKind::kFailure);
        items.append(is_missing ? nb::none() : reader_.read(values[row]));
      }
      return own(PyList_AsTuple(items.ptr()));
    }
    return array(layout_.fields[leaf.tensor], leaf.spec.dtype, leaf.spec.shape);
  });
  if (space_.has_own_batches) return space_.node.attr("put_together")(batch, rows());
  return batch;
}

nb::object BatchReader::reshaped_rewards() {
  if (spec_.reward_shape.empty()) return {};
  // Such a reward leaves NaN in its row, and follows the observation's values.
  nb::dict given;
  for (uint32_t row = 0; row < rows(); ++row) {
    if (!std::isnan(*reinterpret_cast<const double*>(field(layout_.rewards(), row)))) continue;
    Decoder values(record(row, RecordKind::kValues));
    for (size_t i = 0; i < space_.value_leaves; ++i) values.skip();
    if (!values.done()) given[nb::int_(row)] = reader_.read(values);
  }
  const nb::handle hooks = reader_.hooks();
  if (given.empty() && hooks.attr("reward_shape").is_none()) return {};
  return hooks.attr("reshape_rewards")(
      array(layout_.rewards(), DType::kFloat64, spec_.reward_shape), given, ids_of(data_));
}

template <class Locate>
nb::object BatchReader::one_observation(std::string_view values, Locate&& locate) {
  Decoder decoder(values);
  return space_.join([&](const SpaceTree& leaf) {
    if (leaf.kind == SpaceTree::Kind::kValue) return reader_.read(decoder);
    const void* data = locate(leaf.tensor);
    const bool scalar = leaf.spec.shape.empty() && leaf.spec.kind == TensorKind::kDiscrete;
    return scalar ? make_scalar(leaf.spec.dtype, data)
                  : copied_array(leaf.spec.dtype, leaf.spec.shape, data);
  });
}

nb::object BatchReader::observation(uint32_t row) {
  return one_observation(record(row, RecordKind::kValues),
                         [&](size_t tensor) { return field(layout_.fields[tensor], row); });
}

nb::object BatchReader::final_observation(std::string_view bytes) {
  const std::vector<size_t>& offsets = data_.owner->layout().final_offsets;
  return one_observation(bytes.substr(offsets.back()),
                         [&](size_t tensor) { return bytes.data() + offsets[tensor]; });
}

nb::tuple BatchReader::for_gymnasium(FinalArrays& finals) {
  const bool reuses = finals.fits_space();
  InfoBatch infos(reader_, rows());
  RecordsByRow records(data_);
  for (const auto& each : data_.places) {
    if (each.kind == RecordKind::kInfo) infos.add(each.row, data_.text(each));
    if (each.kind != RecordKind::kFinalObservation) continue;
    if (!infos.has_finals())
      infos.begin_finals(reuses ? finals.places(rows()) : none_array(rows()));
    records.go_to(each.row);
    const std::string_view final = data_.text(each);
    infos.add_final(each.row, reuses ? finals.observation(final.data()) : final_observation(final),
                    records.text(RecordKind::kFinalInfo));
  }
  return with_infos(infos.finish());
}

nb::tuple BatchReader::with_infos(nb::handle infos) {
  return nb::make_tuple(observations(), wide_rewards(),
                        array(layout_.terminated(), DType::kBool, {}),
                        array(layout_.truncated(), DType::kBool, {}), infos);
}

nb::object BatchReader::wide_rewards() {
  nb::object rewards = reshaped_rewards();
  if (rewards.is_valid()) return rewards;
  return array(layout_.rewards(), DType::kFloat64, spec_.reward_shape);
}

nb::list BatchReader::listed_infos() {
  nb::list list;
  RecordsByRow records(data_);
  for (uint32_t row = 0; row < rows(); ++row) {
    records.go_to(row);
    list.append(reader_.read_dict(records.text(RecordKind::kInfo)));
  }
  return list;
}

nb::object BatchReader::tianshou_infos() {
  const nb::object key = interned("env_id");
  nb::object infos = none_array(rows());
  RecordsByRow records(data_);
  for (uint32_t row = 0; row < rows(); ++row) {
    records.go_to(row);
    nb::dict info = reader_.read_dict(records.text(RecordKind::kInfo));
    info[key] = nb::int_(data_.env_ids[row]);
    set_object(infos, row, std::move(info));
  }
  return infos;
}

nb::tuple BatchReader::for_policy(nb::handle reset_infos) {
  for (const auto& each : data_.places) {
    if (each.kind == RecordKind::kFinalObservation && !reset_infos.is_none()) {
      reset_infos[each.row] = reader_.read_dict(record(each.row, RecordKind::kInfo));
    }
    if (each.kind != RecordKind::kInfo && each.kind != RecordKind::kFinalInfo) continue;
    const bool was_read = each.kind == RecordKind::kInfo && !reset_infos.is_none() &&
                          data_.find(each.row, RecordKind::kFinalObservation);
    // A worker keeps an info's object until its Remote has been made and dropped.
    bool has_remotes = false;
    internal::for_each_remote(data_.text(each), [&](uint64_t /*id*/) { has_remotes = true; });
    if (has_remotes && !was_read) reader_.read(data_.text(each));
  }
  return nb::make_tuple(observations());
}

nb::list BatchReader::sb3_infos(nb::handle reset_infos, nb::handle dones) {
  const nb::object time_limit_key = interned("TimeLimit.truncated");
  const nb::object terminal_key = interned("terminal_observation");
  nb::dict usual;  // To copy it is quicker than to fill a new one.
  usual[time_limit_key] = nb::bool_(false);
  nb::list infos;
  RecordsByRow records(data_);
  for (uint32_t row = 0; row < rows(); ++row) {
    records.go_to(row);
    const bool terminated = *field(layout_.terminated(), row) != std::byte{0};
    const bool truncated = *field(layout_.truncated(), row) != std::byte{0};
    const bool done = data_of<bool>(dones)[row] = terminated || truncated;
    if (!done && records.empty()) {
      infos.append(own(PyDict_Copy(usual.ptr())));
      continue;
    }
    const auto final = done ? records.find(RecordKind::kFinalObservation) : std::nullopt;
    nb::dict info =
        reader_.read_dict(records.text(final ? RecordKind::kFinalInfo : RecordKind::kInfo));
    info[time_limit_key] = nb::bool_(truncated && !terminated);
    if (done) info[terminal_key] = final ? final_observation(*final) : observation(row);
    if (final) reset_infos[row] = reader_.read_dict(records.text(RecordKind::kInfo));
    infos.append(std::move(info));
  }
  return infos;
}

nb::tuple BatchReader::for_sb3(nb::handle reset_infos, DType reward_dtype) {
  const nb::object reshaped = reshaped_rewards();
  nb::object rewards = reshaped.is_valid()
                           ? empty_array(reward_dtype, shape_of(reshaped))
                           : empty_array(reward_dtype, BatchShape(rows(), spec_.reward_shape));
  const auto* wide = reshaped.is_valid()
                         ? data_of<double>(reshaped)
                         : reinterpret_cast<const double*>(field(layout_.rewards()));
  const size_t count = reshaped.is_valid() ? PyArray_NBYTES(as_array(reshaped)) / sizeof(double)
                                           : rows() * spec_.reward_count();
  if (reward_dtype == DType::kFloat64) {
    std::copy_n(wide, count, data_of<double>(rewards));
  } else {
    std::transform(wide, wide + count, data_of<float>(rewards),
                   [](double reward) { return static_cast<float>(reward); });
  }

  nb::object dones = empty_array(DType::kBool, BatchShape(rows(), {}));
  nb::list infos = sb3_infos(reset_infos, dones);
  return nb::make_tuple(observations(), std::move(rewards), std::move(dones), std::move(infos));
}

nb::tuple BatchReader::for_single() {
  const nb::object reshaped = reshaped_rewards();
  const auto* reward = reshaped.is_valid()
                           ? data_of<double>(reshaped)
                           : reinterpret_cast<const double*>(field(layout_.rewards()));
  const Shape shape = reshaped.is_valid() ? shape_of(reshaped).subspan(1) : spec_.reward_shape;
  return nb::make_tuple(
      observation(0),
      shape.empty() ? nb::float_(*reward) : copied_array(DType::kFloat64, shape, reward),
      *field(layout_.terminated()) != std::byte{0}, *field(layout_.truncated()) != std::byte{0},
      reader_.read_dict(record(0, RecordKind::kInfo)));
}

}  // namespace ringstep::python
