#include "views.hpp"

#include "shm/os/path.hpp"

using namespace ringstep;
using namespace ringstep::c;

int ringstep_vector_snapshot(ringstep_vector* vector, const uint32_t* envs, size_t env_count,
                             ringstep_snapshot** snapshot) {
  return guard([&] {
    VectorEnv& view = *given(vector, "vector");
    const EnvIds listed = array(envs, env_count, "envs");
    given(snapshot, "snapshot");
    *snapshot = new ringstep_snapshot{envs == nullptr ? view.snapshot() : view.snapshot(listed)};
  });
}

int ringstep_vector_restore(ringstep_vector* vector, const ringstep_snapshot* snapshot,
                            const uint32_t* envs, size_t env_count, ringstep_batch* batch) {
  return fill(batch, [&] {
    VectorEnv& view = *given(vector, "vector");
    const EnvIds listed = array(envs, env_count, "envs");
    const Snapshot& saved = given(snapshot, "snapshot")->snapshot;
    return envs == nullptr ? view.restore(saved) : view.restore(saved, listed);
  });
}

int ringstep_vector_send_restore(ringstep_vector* vector, const ringstep_snapshot* snapshot,
                                 const uint32_t* envs, size_t env_count) {
  return guard([&] {
    VectorEnv& view = *given(vector, "vector");
    view.send_restore(given(snapshot, "snapshot")->snapshot, array(envs, env_count, "envs"));
  });
}

int ringstep_snapshot_save(const ringstep_snapshot* snapshot, const char* path) {
  return guard([&] {
    given(snapshot, "snapshot")->snapshot.save(ringstep::os::to_path(given(path, "path")));
  });
}

int ringstep_snapshot_load(const char* path, ringstep_snapshot** snapshot) {
  return guard([&] {
    given(snapshot, "snapshot");
    *snapshot = new ringstep_snapshot{Snapshot::load(ringstep::os::to_path(given(path, "path")))};
  });
}

int ringstep_snapshot_envs(const ringstep_snapshot* snapshot, const uint32_t** envs,
                           size_t* env_count) {
  return guard([&] {
    const std::vector<uint32_t>& ids = given(snapshot, "snapshot")->envs;
    given(env_count, "env_count");
    *given(envs, "envs") = ids.data();
    *env_count = ids.size();
  });
}

void ringstep_snapshot_free(ringstep_snapshot* snapshot) { delete snapshot; }
