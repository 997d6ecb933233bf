cmake_minimum_required(VERSION 3.25)
project(tilesim_gpu LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(host.cmake)

# Architectures are given as flags below, because CMake 3.25 does not know sm_90a.
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
find_package(CUDAToolkit 12.5 REQUIRED)
find_package(Threads REQUIRED)

# Nor does it know, before 3.25.2, that nvcc speaks C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

# Installers disagree on where CUPTI goes.
set(cupti_roots ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI)
find_path(TILESIM_CUPTI_INCLUDE_DIR cupti.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${cupti_roots} PATH_SUFFIXES include REQUIRED)
find_library(TILESIM_CUPTI_LIBRARY cupti
  HINTS ${CUDAToolkit_LIBRARY_DIR} ${cupti_roots} PATH_SUFFIXES lib64 lib REQUIRED)

set(hopper_code -gencode=arch=compute_90a,code=sm_90a)
# The PTX lets the driver compile these for GPUs that came after Hopper.
set(portable_code ${hopper_code} -gencode=arch=compute_80,code=[sm_80,compute_80])

set(portable_sources
  atomic/atomic_reference.cu
  atomic/element_atomic.cu
  attention/attention_reference.cu
  attention/decode.cu
  attention/decode_merge.cu
  attention/fill_pages.cu
  gemm/async_gemm.cu
  gemm/gemm_reference.cu
  gemm/split_k.cu
  probes/atomics.cu
  probes/latencies.cu
  probes/launches.cu
  probes/sm_units.cu
  probes/traffic.cu
  runtime/conditioning.cu
  runtime/random.cu)
set(hopper_sources
  atomic/tile_atomic.cu
  attention/flash.cu
  gemm/narrow_tma_gemm.cu
  gemm/scaled_tma_gemm.cu
  gemm/tma_gemm.cu
  probes/clusters.cu
  probes/tma_loads.cu
  probes/tma_stores.cu
  probes/wgmma_rates.cu)
set_source_files_properties(${portable_sources} PROPERTIES COMPILE_OPTIONS "${portable_code}")
set_source_files_properties(${hopper_sources} PROPERTIES COMPILE_OPTIONS "${hopper_code}")

add_executable(tilesim-gpu
  ${portable_sources}
  ${hopper_sources}
  atomic/atomic_experiment.cpp
  attention/attention_experiment.cpp
  cli/main.cpp
  gemm/cublas_gemm.cpp
  gemm/gemm_experiment.cpp
  measure/gpu_rig.cpp
  probes/bandwidths.cpp
  probes/bench.cpp
  probes/clock_course.cpp
  probes/laps.cpp
  probes/power.cpp
  probes/probes.cpp
  runtime/buffer.cpp
  runtime/device.cpp
  runtime/kernel_trace.cpp
  runtime/launch.cpp
  runtime/tensor_map.cpp)

set_target_properties(tilesim-gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
if(TILESIM_WERROR)
  set_target_properties(tilesim-gpu PROPERTIES COMPILE_WARNING_AS_ERROR ON)
endif()
target_compile_options(tilesim-gpu PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-psabi>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra>")
target_include_directories(tilesim-gpu SYSTEM PRIVATE ${TILESIM_CUPTI_INCLUDE_DIR})
target_link_libraries(tilesim-gpu PRIVATE
  tilesim_gpu_host CUDA::cudart_static CUDA::cublasLt Threads::Threads ${TILESIM_CUPTI_LIBRARY})
