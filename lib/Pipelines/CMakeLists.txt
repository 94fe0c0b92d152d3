td_add_library(TDPipelines ForeignDialects.cpp Pipelines.cpp Report.cpp
  LINK TDFromUpstream TDBufferize TDChecks TDExpand TDToCPU TDToGPU TDToLinalg TDToLLVM TDTransforms)
