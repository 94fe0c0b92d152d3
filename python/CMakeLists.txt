find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# It needs only libTensorDialect and its two headers.
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS 
  native/Arrays.cpp native/Function.cpp native/Launcher.cpp native/Module.cpp)
target_link_libraries(_native PRIVATE TensorDialect Python::NumPy)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS _native TensorDialect TensorDialectRuntime
        LIBRARY DESTINATION tensor_dialect COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/TensorDialect/CAPI
        DESTINATION tensor_dialect/include/TensorDialect COMPONENT python EXCLUDE_FROM_ALL)
