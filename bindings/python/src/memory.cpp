// Memory for ringstep._sharing.captured_arrays, and how much of it there is.
#include <nanobind/ndarray.h>

#include "bind.hpp"
#include "gil.hpp"
#include "shm/os/machine.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::python {
namespace {

struct MemoryFile {
  os::Handle file = os::scratch_file("ringstep-captured");
};

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;

void write_bytes(const MemoryFile& to, size_t offset, const Bytes& bytes) {
  without_gil(
      [&] { os::write_at(to.file, offset, std::as_bytes(std::span(bytes.data(), bytes.size()))); });
}

/// An array of bytes, which has a mapping of its own.
nb::object map_file(os::RawHandle file, size_t bytes) {
  using Mapping = std::shared_ptr<std::byte>;
  auto* mapping = new Mapping(os::map_privately(file, bytes));
  const nb::capsule owner(mapping, [](void* last) noexcept { delete static_cast<Mapping*>(last); });
  return borrowed_array(DType::kUInt8, BatchShape(bytes, {}), mapping->get(), owner);
}

}  // namespace

void bind_memory(nb::module_& module) {
  nb::class_<MemoryFile>(module, "MemoryFile")
      .def(nb::init<>())
      .def_prop_ro("handle", [](const MemoryFile& own) { return own.file.get(); })
      .def("write", &write_bytes)
      .def("seal", [](const MemoryFile& own) { os::seal(own.file); });
  module.def("map_privately", &map_file);
  module.def("stop_inheritance", &os::stop_inheritance);
  module.def("private_memory", &os::private_memory);
  module.def("memory_headroom", [] { return os::memory_headroom(); });
}

}  // namespace ringstep::python
