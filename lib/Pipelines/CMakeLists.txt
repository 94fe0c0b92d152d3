td_add_library(TDPipelines Pipelines.cpp
  LINK TDToCPU TDToGPU TDToLinalg TDToLLVM TDTransforms)
