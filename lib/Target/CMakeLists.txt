td_add_library(TDTarget
  Target.cpp
  LINK TDDialect)
