#include "handover.hpp"

#include "bind.hpp"

namespace ringstep::python {
namespace {

/// A plain slot, which costs a step a quarter of what a bound method would.
PyObject* hand_over(PyObject* self, PyObject* result) noexcept {
  try {
    const Handover& handover = *nb::inst_ptr<Handover>(self);
    for (const auto& [target, attributes] : handover.changes) {
      // Not setattr, which a subclass could make run Python.
      const nb::object own_attributes = own(PyObject_GenericGetDict(target.ptr(), nullptr));
      if (PyDict_Update(own_attributes.ptr(), attributes.ptr()) != 0) return nullptr;
    }
    handover.take();
    return Py_NewRef(result);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

Handover setting(Handover handover, nb::object target, const nb::kwargs& attributes) {
  handover.changes.emplace_back(std::move(target), attributes);
  return handover;
}

}  // namespace

void bind_handover(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_mp_subscript, reinterpret_cast<void*>(&hand_over)}, {0, nullptr}}};
  nb::class_<Handover>(module, "Handover", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def("setting", &setting);
}

}  // namespace ringstep::python
