#include <nanobind/stl/filesystem.h>

#include "bind.hpp"
#include "py_view.hpp"
#include "ringstep/engine/snapshot.hpp"

namespace ringstep::python {
namespace {

using namespace nb::literals;
namespace fs = std::filesystem;

/// Raises the OSError that Python's own functions would.
template <class Work>
auto on_file(const fs::path& path, Work&& work) {
  try {
    return without_gil(work);
  } catch (const std::system_error& error) {
    raise_exception(nb::handle(PyExc_OSError)(error.code().value(), error.code().message(),
                                              nb::str(nb::cast(path))));
  }
}

}  // namespace

/// A Snapshot, and a view's calls that have to do with one. `context` is for
/// ringstep._worker.states, or None.
struct PySnapshot {
  static PySnapshot take(PyView& view, const EnvIdList& ids, nb::handle given) {
    PyPool& pool = view.pool_;
    const std::string context = given.is_none() ? "" : pool.encode(given);
    internal::SnapshotPointer data;
    pool.drive([&](const Turn& turn) {
      pool.unlocked([&] { data = view.view_->snapshot(turn, pool.rows(ids), context); });
    });
    return {Snapshot(std::move(data))};
  }

  template <auto Start>
  void restore(PyView& view, const EnvIdList& ids, nb::handle given) const {
    const std::string context = given.is_none() ? "" : view.pool_.encode(given);
    internal::RestoreRequest request{snapshot.internals(), {}, context};
    if (ids) request.envs = *ids;
    view.start([&](const Turn& turn) {
      view.pool_.unlocked([&] { std::invoke(Start, *view.view_, turn, request); });
    });
  }

  Snapshot snapshot;
};

void bind_snapshot(nb::module_& module) {
  nb::class_<PySnapshot>(module, "Snapshot")
      .def_static("take", &PySnapshot::take, "view"_a, "env_ids"_a.none(), "context"_a.none())
      .def("start_restore", &PySnapshot::restore<&internal::View::start_restore>, "view"_a,
           "env_ids"_a.none(), "context"_a.none())
      .def("send_restore", &PySnapshot::restore<&internal::View::send_restore>, "view"_a,
           "env_ids"_a.none(), "context"_a.none())
      .def("__len__",
           [](const PySnapshot& own) { return own.snapshot.internals()->states.entries.size(); })
      .def_static("load",
                  [](const fs::path& path) {
                    return PySnapshot{
                        Snapshot(on_file(path, [&] { return internal::load_snapshot(path); }))};
                  })
      .def("save",
           [](const PySnapshot& own, const fs::path& path) {
             on_file(path, [&] { internal::save_snapshot(*own.snapshot.internals(), path); });
           })
      .def_static(
          "from_bytes",
          [](const nb::bytes& bytes) { return PySnapshot{Snapshot::from_bytes(view_of(bytes))}; })
      .def("to_bytes", [](const PySnapshot& own) { return to_bytes(own.snapshot.to_bytes()); })
      .def_prop_ro("pool_size",
                   [](const PySnapshot& own) { return own.snapshot.internals()->pool_size; })
      .def_prop_ro(
          "callers_part",
          [](const PySnapshot& own) { return to_bytes(own.snapshot.internals()->callers_part); })
      .def("with_callers_part",
           [](const PySnapshot& own, const nb::bytes& part) {
             auto data = std::make_shared<internal::SnapshotData>(*own.snapshot.internals());
             data->callers_part = view_of(part);
             return PySnapshot{Snapshot(std::move(data))};
           })
      .def("env_ids", [](const PySnapshot& own) { return own.snapshot.env_ids(); });
}

}  // namespace ringstep::python
