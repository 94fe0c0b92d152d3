find_package(GTest REQUIRED)

td_add_executable(td-unittests
  CAPI/DialectTest.cpp
  Dialect/FuserTest.cpp
  Dialect/SymbolicTest.cpp
  Dialect/ValueBoundsTest.cpp
  Execution/ExecutableTest.cpp
  Execution/SimulatorTest.cpp
  Execution/StreamsTest.cpp
  Runtime/RoutinesTest.cpp
  Runtime/RuntimeTest.cpp
  Support/StridedLayoutTest.cpp
  LINK TDDialectAPI TDExecution TDSimulator $<TARGET_FILE:MLIRCAPIIR> GTest::gtest_main)
add_test(NAME unit COMMAND td-unittests --gtest_brief=1)
