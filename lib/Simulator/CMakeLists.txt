td_add_library(TDSimulator
  Driver.cpp
  Grid.cpp
  Interpreter/Decode.cpp
  Interpreter/FloatOps.cpp
  Interpreter/IntegerOps.cpp
  Interpreter/Memory.cpp
  Interpreter/Parser.cpp
  Interpreter/Ranks.cpp
  Interpreter/WarpOps.cpp
  Profiler.cpp
  Streams.cpp
  Timeline.cpp
  LINK TDRuntime)
