// A ringstep_batch holds the pointer inside a Batch, so that handing one over allocates nothing.
#include <map>

#include "boundary.hpp"
#include "pool/data_segment.hpp"
#include "values/c_value.hpp"

namespace ringstep::c {
namespace {

enum { kData, kInfos };  // in ringstep_batch::internal

/// The infos that were asked for, by row and by whether they are final.
using Infos = std::map<std::pair<uint32_t, bool>, internal::CValue>;

/// A Batch that is not destroyed, because the C struct owns its data.
union Unowned {
  explicit Unowned(Batch from) : batch(std::move(from)) {}
  ~Unowned() {}

  Batch batch;
};

internal::BatchPointer data_of(const ringstep_batch& batch) {
  return internal::BatchPointer(static_cast<internal::BatchData*>(batch.internal[kData]));
}

Unowned borrow(const ringstep_batch* batch) {
  if (sized(batch, "batch").internal[kData] == nullptr) {
    refuse("batch", "is empty: it was released, or never filled");
  }
  return Unowned(Batch(data_of(*batch)));
}

void drop(const ringstep_batch& batch) {
  data_of(batch).reset();
  delete static_cast<Infos*>(batch.internal[kInfos]);
}

int read_info(ringstep_batch* batch, uint32_t row, bool final, const ringstep_value** info) {
  return guard([&] {
    given(info, "info");
    const Unowned held = borrow(batch);
    if (batch->internal[kInfos] == nullptr) batch->internal[kInfos] = new Infos;
    Infos& infos = *static_cast<Infos*>(batch->internal[kInfos]);
    auto found = infos.find({row, final});
    if (found == infos.end()) {
      Value value = final ? held.batch.final_info(row) : held.batch.info(row);
      found = infos.try_emplace({row, final}, std::move(value)).first;
    }
    *info = found->second.get();
  });
}

}  // namespace

void hand_over(Batch batch, ringstep_batch& out) {
  const Unowned held(std::move(batch));
  const internal::BatchData& data = held.batch.internals();
  const internal::SlotLayout& layout = *data.layout;
  const auto start = [&](const internal::Field& field) { return field.row(data.base, 0); };
  drop(out);
  out = {
      .size = sizeof out,
      .count = static_cast<uint32_t>(data.env_ids.size()),
      .env_ids = data.env_ids.data(),
      .observations = data.owner->spec().observations.empty() ? nullptr : start(layout.fields[0]),
      .rewards = reinterpret_cast<double*>(start(layout.rewards())),
      .terminated = reinterpret_cast<uint8_t*>(start(layout.terminated())),
      .truncated = reinterpret_cast<uint8_t*>(start(layout.truncated())),
      .internal = {const_cast<internal::BatchData*>(&data), nullptr}};
}

}  // namespace ringstep::c

using namespace ringstep::c;

int ringstep_batch_observations(const ringstep_batch* batch, size_t tensor, void** data) {
  return guard(
      [&] { *given(data, "data") = borrow(batch).batch.observation_bytes(tensor).data(); });
}

int ringstep_batch_final_observation(const ringstep_batch* batch, uint32_t row, size_t tensor,
                                     void** data) {
  return guard([&] {
    *given(data, "data") = borrow(batch).batch.final_observation_bytes(row, tensor).data();
  });
}

int ringstep_batch_info(ringstep_batch* batch, uint32_t row, const ringstep_value** info) {
  return read_info(batch, row, false, info);
}

int ringstep_batch_final_info(ringstep_batch* batch, uint32_t row, const ringstep_value** info) {
  return read_info(batch, row, true, info);
}

void ringstep_batch_release(ringstep_batch* batch) {
  // ringstep never fills a batch whose `size` is wrong, so that holds nothing to release.
  if (batch == nullptr || batch->size != sizeof *batch) return;
  drop(*batch);
  *batch = {.size = sizeof *batch};
}
