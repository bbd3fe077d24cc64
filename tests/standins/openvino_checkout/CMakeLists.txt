# Stands in for OpenVINO's checkout: its output folders, and a benchmark_app that needs a plugin
# which its target doesn't build.
cmake_minimum_required(VERSION 3.21)
project(OpenVINO C)

if(NOT DEFINED OUTPUT_ROOT)
  set(OUTPUT_ROOT "${CMAKE_SOURCE_DIR}")
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${OUTPUT_ROOT}/bin/${CMAKE_SYSTEM_PROCESSOR}/${CMAKE_BUILD_TYPE}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_custom_target(ov_plugins)
add_library(openvino_arm_cpu_plugin MODULE src/inference/plugin.c)
add_dependencies(ov_plugins openvino_arm_cpu_plugin)

add_executable(benchmark_app src/inference/benchmark_app.c)
target_link_libraries(benchmark_app PRIVATE ${CMAKE_DL_LIBS})
