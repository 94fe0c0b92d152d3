//===- NoExitHandlers.cpp - The libraries' statics are never destroyed ----===//

/// The linker sends each registration of a static's destructor here. Other
/// threads may still compile or call while the process exits.
// NOLINTNEXTLINE(*-identifier*,*-internal-linkage): the linker's name.
extern "C" int __wrap___cxa_atexit(void (*)(void *), void *, void *) {
  return 0;
}
