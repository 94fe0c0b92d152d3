# The names under which others link to us, and what `cmake --install` gives them.

set(td_libraries TDUpstream TDSymbolic TDDialect TDTransforms TDTarget TDKernel TDCodegen
    TDFromUpstream TDToLinalg TDBufferize TDToCF TDChecks TDExpand TDToCPU TDToGPU TDToLLVM TDPipelines TDRuntime
    TDExecution TDSimulator TDDialectAPI
    TensorDialect TensorDialectRuntime)
foreach(library ${td_libraries})
  add_library(TensorDialect::${library} ALIAS ${library})
endforeach()
set(TensorDialect_INCLUDE_DIRS ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include
    CACHE INTERNAL "For TableGen")

install(TARGETS ${td_libraries} EXPORT TensorDialect)
foreach(tool tensor-compile tensor-lsp-server tensor-opt tensor-run TensorDialectPlugin)
  if(TARGET ${tool})
    set_target_properties(${tool} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${tool} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE
        FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.inc PATTERN *.def
        PATTERN CMakeFiles EXCLUDE PATTERN reference EXCLUDE)

include(CMakePackageConfigHelpers)
set(td_package ${CMAKE_INSTALL_LIBDIR}/cmake/TensorDialect)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/TensorDialectConfig.cmake.in
  TensorDialectConfig.cmake INSTALL_DESTINATION ${td_package} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(TensorDialectConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT TensorDialect NAMESPACE TensorDialect:: FILE Targets.cmake DESTINATION ${td_package})
install(FILES ${PROJECT_BINARY_DIR}/TensorDialectConfig.cmake
              ${PROJECT_BINARY_DIR}/TensorDialectConfigVersion.cmake DESTINATION ${td_package})
