td_add_library(TDPipelines Pipelines.cpp Report.cpp
  LINK TDFromUpstream TDToCPU TDToGPU TDToLinalg TDToLLVM TDTransforms)
