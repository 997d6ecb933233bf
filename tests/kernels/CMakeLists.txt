find_package(GTest REQUIRED)
include(GoogleTest)
include(${CMAKE_CURRENT_SOURCE_DIR}/../../kernels/host.cmake)

add_library(fake_nvml MODULE fake_nvml.cpp)
target_compile_features(fake_nvml PRIVATE cxx_std_20)

add_executable(kernels_tests
  campaign_test.cpp
  gemm_grid_test.cpp
  options_test.cpp
  output_table_test.cpp
  power_meter_test.cpp
  read_case_test.cpp
  statistics_test.cpp)
add_dependencies(kernels_tests fake_nvml)
target_compile_definitions(kernels_tests PRIVATE
  TILESIM_FAKE_NVML="$<TARGET_FILE:fake_nvml>"
  TILESIM_GPU_EXAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/../../kernels/examples")
target_link_libraries(kernels_tests PRIVATE tilesim_gpu_host GTest::gtest_main)
gtest_discover_tests(kernels_tests DISCOVERY_MODE PRE_TEST)

if(TARGET tilesim-gpu)
  add_test(NAME TilesimGpu.WithoutAGpuSaysSoAndExits2
    COMMAND sh -c "\"$0\" probe; echo \"exit $?\"" $<TARGET_FILE:tilesim-gpu>)
  set_tests_properties(TilesimGpu.WithoutAGpuSaysSoAndExits2 PROPERTIES
    ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
    PASS_REGULAR_EXPRESSION "no GPU found.*exit 2\n")
endif()
