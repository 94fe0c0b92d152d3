//===- Shortcuts.h - Known calls of an export, without Python ---*- C++ -*-===//
//
// An object of the class `Shortcuts` has the attribute `_shortcuts`, with a
// tuple for each kind of call that it knows:
//
//   (number of arguments, takes, settings, run, recover)
//
// If `takes(*arguments)`, and each of the `settings`, a function and a value,
// still gives that very value, a call gives `run(*arguments)`. Unless
// `recover` is None, `run` is a `WholeRegion`, and its `RunError` leads to
// `recover(error, *arguments)`. All other calls go to the method `_call`.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_SHORTCUTS_H
#define TENSORDIALECT_PYTHON_NATIVE_SHORTCUTS_H

#include "Launcher.h"

namespace td::python {

nb::object createShortcutsClass();

/// The `run` of a function that is one region.
struct WholeRegion {
  nb::object call(const nb::tuple &given) const;

  nb::object launcher;
  /// The argument for each of the region's parameters.
  std::vector<size_t> inputs;
  /// They count through the region's results, the arguments, and a last None.
  std::vector<size_t> outputs;
  bool givesTuple;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_SHORTCUTS_H
