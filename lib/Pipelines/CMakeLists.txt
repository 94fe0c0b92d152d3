td_add_library(TDPipelines Pipelines.cpp Report.cpp
  LINK TDToCPU TDToGPU TDToLinalg TDToLLVM TDTransforms)
