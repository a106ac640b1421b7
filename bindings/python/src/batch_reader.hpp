#pragma once

#include "final_arrays.hpp"
#include "object_reader.hpp"
#include "pool/data_segment.hpp"
#include "space_tree.hpp"

namespace ringstep::python {

/// Whether an array views the memory of its result, or is a copy. Below 32 KiB a copy costs about a
/// microsecond, and leaves the memory free for the next step. And whoever keeps a small part of a
/// result, such as its rewards, must not keep the whole alive.
inline bool is_worth_leasing(size_t bytes, size_t whole_bytes) {
  return bytes >= size_t{32} * 1024 && bytes >= whole_bytes / 8;
}

/// The forms of a result.
enum class Format : uint8_t {
  kGymnasium,     ///< (observations, rewards, terminated, truncated, infos), with batched infos
  kListed,        ///< The same with a list of each env's info, and no final observations.
  kSb3Float32,    ///< (observations, rewards, dones, infos), with rewards as DummyVecEnv has them
  kSb3Float64,    ///< The same with SubprocVecEnv's rewards.
  kTianshou,      ///< As kListed, but the infos are an array, and each has its "env_id".
  kObservations,  ///< (observations,), for a policy
  kSingle,        ///< (observation, reward, terminated, truncated, info) of the only row
};

inline bool is_sb3(Format format) {
  return format == Format::kSb3Float32 || format == Format::kSb3Float64;
}

/// Turns one Batch into what Python's callers expect. Small arrays are copies; large ones
/// view the batch, and keep it alive.
class BatchReader {
 public:
  BatchReader(Batch batch, const SpaceTree& space, ObjectReader& reader);

  /// In SB3's formats, an automatic reset's info goes into the list `reset_infos`. It does in
  /// kObservations too, unless that is None.
  nb::tuple read(Format format, nb::handle reset_infos, FinalArrays& finals);
  /// From a record of that kind.
  nb::object final_observation(std::string_view bytes);

 private:
  nb::tuple for_gymnasium(FinalArrays& finals);
  nb::tuple with_infos(nb::handle infos);
  nb::tuple for_sb3(nb::handle reset_infos, DType reward_dtype);
  nb::tuple for_single();
  nb::tuple for_policy(nb::handle reset_infos);
  nb::object tianshou_infos();
  nb::list sb3_infos(nb::handle reset_infos, nb::handle dones);
  nb::object observations();
  nb::list listed_infos();

  size_t rows() const { return data_.env_ids.size(); }
  std::byte* field(const internal::Field& which, size_t row = 0) const {
    return which.row(data_.base, row);
  }
  std::string_view record(uint32_t row, internal::RecordKind kind) const {
    return data_.find(row, kind).value_or(std::string_view());
  }
  nb::object array(const internal::Field& which, DType dtype, Shape shape);
  /// The rewards, if the envs give another shape than the spec's; otherwise an invalid object.
  nb::object reshaped_rewards();
  nb::object wide_rewards();
  nb::object observation(uint32_t row);
  template <class Locate>
  nb::object one_observation(std::string_view values, Locate&& locate);
  nb::handle owner();

  const internal::BatchData& data_;
  const internal::SlotLayout& layout_;
  const Spec& spec_;
  Batch batch_;
  nb::object owner_;  // takes the batch, once an array views it
  const SpaceTree& space_;
  ObjectReader& reader_;
};

nb::object env_ids_of(const Batch& batch);

}  // namespace ringstep::python
