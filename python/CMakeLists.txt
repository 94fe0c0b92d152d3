find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(libraries TensorDialect TensorDialectRuntime)
set(destination LIBRARY DESTINATION tensor_dialect COMPONENT python EXCLUDE_FROM_ALL)
if(TD_LIBRARIES_FROM)
  foreach(library ${libraries})
    add_library(${library} SHARED IMPORTED)
    set_target_properties(${library} PROPERTIES
      IMPORTED_LOCATION ${TD_LIBRARIES_FROM}/lib${library}.so
      INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
  endforeach()
  install(IMPORTED_RUNTIME_ARTIFACTS ${libraries} ${destination})
else()
  install(TARGETS ${libraries} ${destination})
endif()

# It needs only libTensorDialect and its two headers.
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  native/Arrays.cpp native/Function.cpp native/Gil.cpp native/Launcher.cpp native/Module.cpp
  native/Shortcuts.cpp native/TorchMemory.cpp native/TorchStorage.cpp)
target_link_libraries(_native PRIVATE TensorDialect Python::NumPy ${CMAKE_DL_LIBS})
target_compile_definitions(_native PRIVATE TD_VERSION="${PROJECT_VERSION}")
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(_native PROPERTIES UNITY_BUILD ${TD_UNITY_BUILD})
add_dependencies(_native ${libraries})

install(TARGETS _native ${destination})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/TensorDialect/CAPI
        DESTINATION tensor_dialect/include/TensorDialect COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${PROJECT_SOURCE_DIR}/include/TensorDialect/ABI/Types.h
        DESTINATION tensor_dialect/include/TensorDialect/ABI COMPONENT python EXCLUDE_FROM_ALL)
