# Compiles the files that match the patterns into tilesim_NAME, as FUNCTION of HEADER returns them.
function(tilesim_embed name function header)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  add_custom_command(
    OUTPUT ${function}.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${files}" -DFUNCTION=${function}
            -DHEADER=${header} -P ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake
    VERBATIM)
  target_sources(tilesim_${name} PRIVATE ${function}.cpp)
  set_source_files_properties(${function}.cpp PROPERTIES
    COMPILE_OPTIONS -Wno-overlength-strings SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Each library depends only on those above it, which tests/layout checks. schedule/ is header-only.
tilesim_library(base base fmt::fmt)
target_link_libraries(tilesim_base PRIVATE yaml-cpp Boost::headers)
tilesim_embed(base bundled_files sim/base/bundled.hpp
  topologies/*.yaml workloads/*.yaml workloads/*.json)

tilesim_library(table table tilesim_base)

tilesim_library(topology topology tilesim_base)
target_link_libraries(tilesim_topology PRIVATE Boost::headers)

tilesim_library(program program tilesim_topology)
target_link_libraries(tilesim_program PRIVATE Boost::headers nlohmann_json::nlohmann_json)
tilesim_library(numerics numerics tilesim_program)
tilesim_library(steps steps tilesim_numerics)
tilesim_library(ops ops tilesim_steps)

tilesim_library(model model tilesim_ops)
target_link_libraries(tilesim_model PRIVATE Boost::regex nlohmann_json::nlohmann_json)

add_library(tilesim_systemc INTERFACE)
target_link_libraries(tilesim_systemc INTERFACE PkgConfig::systemc)
# Debian builds SystemC as C++17, and its headers check that users claim the same.
target_compile_definitions(tilesim_systemc INTERFACE SC_CPLUSPLUS=201703L)

tilesim_library(engine engine tilesim_program)
target_link_libraries(tilesim_engine PRIVATE tilesim_systemc Boost::headers)
# The inner loop spans several files.
set_target_properties(tilesim_engine PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
# g++ would load pairs of fields that were just stored one by one, which stalls the processor.
target_compile_options(tilesim_engine PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

tilesim_library(explore explore tilesim_table tilesim_ops tilesim_engine)
target_link_libraries(tilesim_explore PRIVATE Boost::headers nlohmann_json::nlohmann_json)

tilesim_library(inference inference tilesim_explore tilesim_model)
target_link_libraries(tilesim_inference PRIVATE nlohmann_json::nlohmann_json)

tilesim_library(inert inert tilesim_inference)
target_link_libraries(tilesim_inert PRIVATE Boost::headers)

tilesim_library(sweep sweep tilesim_inert)
target_link_libraries(tilesim_sweep PRIVATE Boost::headers nlohmann_json::nlohmann_json)
set_source_files_properties(sweep/mpi_world.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(MPI_FOUND)
  target_link_libraries(tilesim_sweep PRIVATE MPI::MPI_CXX)
  set_source_files_properties(sweep/mpi_world.cpp PROPERTIES COMPILE_DEFINITIONS TILESIM_HAS_MPI)
else()
  message(STATUS "Without Open MPI: a sweep can use --shard, but not mpirun")
endif()

tilesim_library(tune tune tilesim_sweep)
target_link_libraries(tilesim_tune PRIVATE nlohmann_json::nlohmann_json)
tilesim_embed(tune config_finder sim/tune/triton_file.hpp sim/tune/find_configs.py)

tilesim_library(validation ${PROJECT_SOURCE_DIR}/validation tilesim_tune)
tilesim_library(fit ${PROJECT_SOURCE_DIR}/validation/fit tilesim_validation)
target_link_libraries(tilesim_fit PRIVATE PkgConfig::nlopt)

tilesim_library(trace trace tilesim_explore)
target_link_libraries(tilesim_trace PRIVATE nlohmann_json::nlohmann_json)

tilesim_library(page page tilesim_base nlohmann_json::nlohmann_json)
tilesim_embed(page page_assets sim/page/assets.hpp
  sim/page/assets/*.html sim/page/assets/*.css sim/page/assets/*.js
  third_party/*.js third_party/LICENSE*)

tilesim_library(report report tilesim_fit tilesim_trace tilesim_page)
target_link_libraries(tilesim_report PRIVATE Boost::headers)

tilesim_library(cli cli tilesim_report)
target_link_libraries(tilesim_cli PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
tilesim_embed(cli completion_scripts sim/cli/completion.hpp sim/cli/shells/*)
target_compile_definitions(tilesim_cli PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")

# What other projects link to.
add_library(tilesim_all INTERFACE)
add_library(tilesim::tilesim ALIAS tilesim_all)
target_link_libraries(tilesim_all INTERFACE tilesim_cli)

add_executable(tilesim cli/main.cpp)
target_link_libraries(tilesim PRIVATE tilesim_cli tilesim_warnings)
