find_package(GTest REQUIRED)

td_add_executable(td-unittests
  Dialect/FuserTest.cpp
  Dialect/SymbolicTest.cpp
  Execution/ExecutableTest.cpp
  Execution/SimulatorTest.cpp
  Execution/StreamsTest.cpp
  Runtime/RoutinesTest.cpp
  Runtime/RuntimeTest.cpp
  Support/StridedLayoutTest.cpp
  LINK TDExecution TDSimulator GTest::gtest_main)
add_test(NAME unit COMMAND td-unittests --gtest_brief=1)
