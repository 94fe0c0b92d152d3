td_add_library(TDExecution
  Artifacts.cpp
  Compiler.cpp
  DiskCache.cpp
  Executable.cpp
  HostModule.cpp
  Jit.cpp
  Parameter.cpp
  SharedLibrary.cpp
  Source.cpp
  Specializer.cpp
  LINK TDPipelines TDRuntime)

td_add_library(TDSimulator
  Simulator/Decode.cpp
  Simulator/Driver.cpp
  Simulator/FloatOps.cpp
  Simulator/Grid.cpp
  Simulator/IntegerOps.cpp
  Simulator/Memory.cpp
  Simulator/Parser.cpp
  Simulator/Profiler.cpp
  Simulator/Ranks.cpp
  Simulator/Streams.cpp
  Simulator/WarpOps.cpp
  LINK TDRuntime)
