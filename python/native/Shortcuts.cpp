//===- Shortcuts.cpp - Known calls of an export, without Python -----------===//

#include "Shortcuts.h"

#include "InlineBuffer.h"

#include <array>

namespace td::python {

static nb::object apply(nb::handle callable, nb::handle arguments,
                        nb::handle keywords = {}) {
  PyObject *result =
      PyObject_Call(callable.ptr(), arguments.ptr(), keywords.ptr());
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

/// No guard of PyTorch's sees a tangent.
static bool mayHaveTangents() {
  // An import may release the GIL, so a static's own lock could deadlock.
  static nb::handle module;
  static const nb::handle kLevel = PyUnicode_InternFromString("_current_level");
  if (!module)
    module = nb::module_::import_("torch.autograd.forward_ad").release();
  return PyLong_AsLong(nb::getattr(module, kLevel).ptr()) >= 0;
}

static nb::handle getItem(nb::handle tuple, size_t index) {
  return NB_TUPLE_GET_ITEM(tuple.ptr(), static_cast<Py_ssize_t>(index));
}

static bool areUnchanged(nb::handle settings) {
  for (size_t index = 0; index < nb::len(settings); ++index)
    if (nb::handle pair = getItem(settings, index);
        !getItem(pair, 0)().is(getItem(pair, 1)))
      return false;
  return true;
}

static nb::object dispatch(nb::handle self, const nb::tuple &arguments,
                           nb::handle keywords) {
  static const nb::handle kShortcuts = PyUnicode_InternFromString("_shortcuts"),
                          kCall = PyUnicode_InternFromString("_call");
  if ((keywords && nb::len(keywords) != 0) || mayHaveTangents())
    return apply(nb::getattr(self, kCall), arguments, keywords);
  nb::object shortcuts = nb::getattr(self, kShortcuts);
  for (size_t index = 0; index < nb::len(shortcuts); ++index) {
    nb::handle shortcut = getItem(shortcuts, index);
    if (PyLong_AsSize_t(getItem(shortcut, 0).ptr()) != arguments.size() ||
        !apply(getItem(shortcut, 1), arguments).is(Py_True) ||
        !areUnchanged(getItem(shortcut, 2)))
      continue;
    nb::handle run = getItem(shortcut, 3), recover = getItem(shortcut, 4);
    if (recover.is_none())
      return apply(run, arguments);
    nb::object error;
    try {
      return nb::inst_ptr<WholeRegion>(run)->call(arguments);
    } catch (nb::python_error &thrown) {
      if (!thrown.matches(getErrorClass("RunError")))
        throw;
      error = nb::borrow(thrown.value());
    }
    return recover(error, *arguments);
  }
  return apply(nb::getattr(self, kCall), arguments);
}

static PyObject *callShortcut(PyObject *self, PyObject *arguments,
                              PyObject *keywords) {
  try {
    return mayTakeGil([&] {
             return dispatch(self, nb::borrow<nb::tuple>(arguments), keywords);
           })
        .release()
        .ptr();
  } catch (nb::python_error &error) {
    error.restore();
    return nullptr;
  } catch (std::bad_alloc &) {
    return PyErr_NoMemory();
  }
}

nb::object WholeRegion::call(const nb::tuple &given) const {
  Launcher &region = *nb::inst_ptr<Launcher>(launcher);
  InlineBuffer<nb::handle> arguments(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index)
    arguments[index] = getItem(given, inputs[index]);
  size_t count = region.getNumResults();
  InlineBuffer<nb::object> results(count);
  region.call(arguments.get(), results.get());
  auto find = [&](size_t number) -> nb::object {
    if (number < count)
      return results[number];
    number -= count;
    return number < given.size() ? nb::borrow(getItem(given, number))
                                 : nb::none();
  };
  if (!givesTuple)
    return find(outputs.front());
  nb::object all = nb::steal(PyTuple_New(std::ssize(outputs)));
  for (size_t index = 0; index < outputs.size(); ++index)
    NB_TUPLE_SET_ITEM(all.ptr(), static_cast<Py_ssize_t>(index),
                      find(outputs[index]).release().ptr());
  return all;
}

nb::object createShortcutsClass() {
  std::array<PyType_Slot, 2> slots = {
      {{Py_tp_call, reinterpret_cast<void *>(callShortcut)}, {0, nullptr}}};
  PyType_Spec specification = {
      "tensor_dialect._native.Shortcuts", sizeof(PyObject), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return nb::steal(PyType_FromSpec(&specification));
}

} // namespace td::python
