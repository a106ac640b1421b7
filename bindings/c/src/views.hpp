// What the functions that step a view have in common.
#pragma once

#include "boundary.hpp"

struct ringstep_vector : ringstep::VectorEnv {
  using VectorEnv::VectorEnv;
};

struct ringstep_snapshot {
  ringstep::Snapshot snapshot;
  std::vector<uint32_t> envs = snapshot.env_ids();
};

namespace ringstep::c {

inline Actions to_tensor(const ringstep_actions& item) {
  const ringstep_actions& from = sized(&item, "actions");
  if (from.dtype < 0 || from.dtype >= kDTypeCount) refuse("actions", "has an unknown dtype");
  return {from.data, static_cast<DType>(from.dtype), from.count};
}

/// Valid until this thread's next call. The list is kept, so that a step allocates nothing.
inline std::span<const Actions> to_actions(const ringstep_actions* actions, size_t tensors) {
  thread_local std::vector<Actions> kept;
  std::vector<Actions>& list = kept;
  list.clear();
  for (const ringstep_actions& item : array(actions, tensors, "actions")) {
    list.push_back(to_tensor(item));
  }
  return list;
}

template <class Call>
int fill(ringstep_batch* batch, Call&& call) {
  return guard([&] {
    ringstep_batch& out = sized(batch, "batch");
    hand_over(call(), out);
  });
}

}  // namespace ringstep::c
