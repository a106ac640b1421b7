#include "ringstep/engine/snapshot.hpp"

#include "pool/snapshot_data.hpp"
#include "shm/os/path.hpp"

namespace ringstep {
namespace {

template <class Work>
auto on_file(const char* verb, const std::filesystem::path& path, Work&& work) {
  try {
    return work();
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::kResource, std::string("cannot ") + verb + ' ' + os::to_text(path) +
                                          ": " + error.code().message());
  }
}

}  // namespace

Snapshot Snapshot::load(const std::filesystem::path& path) {
  return Snapshot(on_file("read", path, [&] { return internal::load_snapshot(path); }));
}

void Snapshot::save(const std::filesystem::path& path) const {
  on_file("write", path, [&] { internal::save_snapshot(*data_, path); });
}

Snapshot Snapshot::from_bytes(std::string_view bytes) {
  return Snapshot(internal::snapshot_from_bytes(std::string(bytes), "the data"));
}

std::string Snapshot::to_bytes() const { return internal::snapshot_to_bytes(*data_); }

std::vector<uint32_t> Snapshot::env_ids() const {
  std::vector<uint32_t> ids(data_->states.entries.size());
  std::ranges::transform(data_->states.entries, ids.begin(), &internal::StateList::Entry::env);
  return ids;
}

}  // namespace ringstep
