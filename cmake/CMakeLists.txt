# Our runner: the measuring harness plus one runtime's adapter.
#   cmake -S cmake -B build -DBENCHTASKS_ADAPTER=executorch -Dexecutorch_DIR=...
cmake_minimum_required(VERSION 3.28)
project(benchtasks LANGUAGES CXX)

set(BENCHTASKS_ADAPTER "" CACHE STRING "The runtime to measure: a name in adapters/")
if(NOT EXISTS "${PROJECT_SOURCE_DIR}/adapters/${BENCHTASKS_ADAPTER}.cmake")
  message(FATAL_ERROR "BENCHTASKS_ADAPTER must name one of ${PROJECT_SOURCE_DIR}/adapters/*.cmake")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

set(runner "benchtasks-${BENCHTASKS_ADAPTER}")
include(harness/sources.cmake)
add_executable(${runner} ${BENCHTASKS_HARNESS} "adapters/${BENCHTASKS_ADAPTER}.cpp")
target_include_directories(${runner} PRIVATE harness)

# As one unit the harness compiles in half the time, beside the adapter.
set_target_properties(${runner} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_property(SOURCE "adapters/${BENCHTASKS_ADAPTER}.cpp" PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

# No path of this machine may reach the file: equal sources then give equal bytes, which a
# device already has. The libraries lie beside the runner in its bundle.
target_compile_options(${runner} PRIVATE -Wall -Wextra "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.")
set_target_properties(${runner} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")

# Links ${runner} to the runtime.
include("adapters/${BENCHTASKS_ADAPTER}.cmake")
