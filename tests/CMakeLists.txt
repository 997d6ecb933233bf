find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp fuzz/parsers.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/kernels/[^/]*$")
set(example ${PROJECT_SOURCE_DIR}/examples/own_operation/axpy.cpp)
set_source_files_properties(${example} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(tilesim-tests ${sources} ${example})
target_link_libraries(tilesim-tests PRIVATE
  tilesim_report tilesim_warnings GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(tilesim-tests PRIVATE
  TILESIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TILESIM_PROGRAM="$<TARGET_FILE:tilesim>")
# The tests' own code takes longer to optimise than to run.
target_compile_options(tilesim-tests PRIVATE -O0)
set_target_properties(tilesim-tests PROPERTIES UNITY_BUILD ${TILESIM_UNITY})
add_dependencies(tilesim-tests tilesim)
gtest_discover_tests(tilesim-tests)

add_executable(tilesim-benchmark benchmarks/speed_benchmark.cpp)
target_link_libraries(tilesim-benchmark PRIVATE
  tilesim_engine tilesim_systemc tilesim_warnings benchmark::benchmark)
target_compile_definitions(tilesim-benchmark PRIVATE
  TILESIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TILESIM_PROGRAM="$<TARGET_FILE:tilesim>")
add_dependencies(tilesim-benchmark tilesim)

add_test(NAME Layout.FoldersIncludeOnlyEarlierOnes
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layout/check.sh ${PROJECT_SOURCE_DIR})

add_subdirectory(install)
add_subdirectory(kernels)
