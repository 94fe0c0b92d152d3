find_package(GTest REQUIRED)

set(runtime_tests
  Execution/LifetimesTest.cpp
  Execution/StreamsTest.cpp
  Execution/ThreadsTest.cpp
  Runtime/RuntimeTest.cpp)
td_add_executable(td-unittests
  CAPI/DialectTest.cpp
  Dialect/FuserTest.cpp
  Dialect/SymbolicTest.cpp
  Dialect/ValueBoundsTest.cpp
  Execution/ExecutableTest.cpp
  Execution/SimulatorTest.cpp
  Runtime/RoutinesTest.cpp
  Support/StridedLayoutTest.cpp
  ${runtime_tests}
  LINK TDDialectAPI TDExecution TDSimulator $<TARGET_FILE:MLIRCAPIIR> GTest::gtest_main)
add_test(NAME unit COMMAND td-unittests --gtest_brief=1)

add_library(td-simulated-driver MODULE Driver/SimulatedDriver.cpp)
target_link_libraries(td-simulated-driver PRIVATE TDSimulator ${TD_UPSTREAM_LIBRARIES})
set_target_properties(td-simulated-driver PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
td_use_mlir(td-simulated-driver)

# Only what threads share is compiled again, and takes the place of the libraries' copy.
get_target_property(shared_sources TDRuntime SOURCES)
list(TRANSFORM shared_sources PREPEND ${PROJECT_SOURCE_DIR}/lib/Runtime/)
add_executable(td-thread-tests EXCLUDE_FROM_ALL ${runtime_tests} ${shared_sources}
  ${PROJECT_SOURCE_DIR}/lib/Execution/Isolation.cpp
  ${PROJECT_SOURCE_DIR}/lib/Execution/Specializer.cpp
  ${PROJECT_SOURCE_DIR}/lib/Execution/Variants.cpp)
set_target_properties(td-thread-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(td-thread-tests PRIVATE -fsanitize=thread -O1 -g1)
target_link_options(td-thread-tests PRIVATE -fsanitize=thread)
target_link_libraries(td-thread-tests PRIVATE
  TDExecution TDSimulator TDOptions ${TD_UPSTREAM_LIBRARIES} GTest::gtest_main)

td_add_library(TDParserFuzzer Fuzz/ParserFuzzer.cpp LINK TDTools)
if(TD_SANITIZE)
  td_add_executable(td-fuzz-parsers ${PROJECT_BINARY_DIR}/Precompiled.cpp LINK TDParserFuzzer)
  target_link_options(td-fuzz-parsers PRIVATE -fsanitize=fuzzer -static-libsan)
endif()
