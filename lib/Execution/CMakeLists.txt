td_add_library(TDExecution
  Artifacts.cpp
  Compiler.cpp
  DiskCache.cpp
  Executable.cpp
  HostModule.cpp
  Isolation.cpp
  Jit.cpp
  Parameter.cpp
  SharedLibrary.cpp
  Source.cpp
  Specializer.cpp
  LINK TDPipelines TDRuntime)
