td_add_library(TDExecution
  Artifacts.cpp
  Cache/DiskCache.cpp
  Compiler.cpp
  Executable.cpp
  HostModule.cpp
  Isolation.cpp
  Jit.cpp
  Manifest/Formula.cpp
  Manifest/Manifest.cpp
  Manifest/Steps.cpp
  Manifest/Tables.cpp
  Parameter.cpp
  SharedLibrary.cpp
  Source.cpp
  Specializer.cpp
  Variants.cpp
  LINK TDPipelines TDRuntime)
# td-thread-tests links its own copies of these in their place.
set_source_files_properties(Isolation.cpp Specializer.cpp Variants.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
