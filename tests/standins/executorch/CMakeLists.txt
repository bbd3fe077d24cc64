# A project in ExecuTorch's shape, with the same traps: presets that turn XNNPACK and JNI on, a
# fixed folder name, a submodule, sources found by a glob, and a generator that needs PyTorch.
cmake_minimum_required(VERSION 3.24)
project(executorch C)

if(EXECUTORCH_BUILD_PRESET_FILE)
  include(${EXECUTORCH_BUILD_PRESET_FILE})
endif()

cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
if(NOT folder STREQUAL "executorch")
  message(FATAL_ERROR "The folder must be named executorch.")
endif()
if(EXECUTORCH_BUILD_ANDROID_JNI)
  message(FATAL_ERROR "JNI would download from Maven here.")
endif()
if(ANDROID_ABI AND NOT STANDIN_NDK)
  message(FATAL_ERROR "The Android presets need the NDK's toolchain file.")
endif()

if(EXECUTORCH_BUILD_KERNELS_LLM AND NOT EXISTS ${CMAKE_SOURCE_DIR}/third-party/ao/attention.h)
  message(FATAL_ERROR "The LLM kernels include a header of third-party/ao.")
endif()
# As XNNPACK does to download KleidiAI.
if(STANDIN_NESTED_CMAKE)
  file(WRITE ${CMAKE_BINARY_DIR}/nested/CMakeLists.txt
       "cmake_minimum_required(VERSION 3.24)\nproject(nested NONE)")
  execute_process(COMMAND ${CMAKE_COMMAND} -G ${CMAKE_GENERATOR} .
                  WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/nested COMMAND_ERROR_IS_FATAL ANY)
endif()

add_custom_command(
  OUTPUT operators.h
  COMMAND ${PYTHON_EXECUTABLE} -m codegen ${CMAKE_BINARY_DIR}/operators.h
  DEPENDS operators.txt
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  VERBATIM)

file(GLOB kernels kernels/*.c)
if(EXECUTORCH_BUILD_EXECUTOR_RUNNER)
  add_executable(executor_runner runner/executor_runner.c third-party/gflags/flags.c operators.h
                                 ${kernels})
endif()
target_include_directories(executor_runner PRIVATE . ${CMAKE_BINARY_DIR})
target_compile_definitions(
  executor_runner
  PRIVATE LOGGING=$<BOOL:${EXECUTORCH_ENABLE_LOGGING}>
          POSIX_LOG=$<NOT:$<STREQUAL:${EXECUTORCH_PAL_DEFAULT},android>>
          TRACER=$<BOOL:${EXECUTORCH_ENABLE_EVENT_TRACER}>
          XNNPACK=$<BOOL:${EXECUTORCH_BUILD_XNNPACK}>
          VULKAN=$<BOOL:${EXECUTORCH_BUILD_VULKAN}>)

if(EXECUTORCH_BUILD_KERNELS_LLM)
  target_sources(executor_runner PRIVATE llm/attention.c)
endif()

# Only `checkout.add_extensions` makes this a checkout that can take our runner.
include(extensions/extensions.cmake OPTIONAL)

if(EXECUTORCH_BUILD_QNN)
  add_library(qnn_executorch_backend SHARED third-party/gflags/flags.c)
  set_target_properties(qnn_executorch_backend PROPERTIES LIBRARY_OUTPUT_DIRECTORY backends/qualcomm)
  target_link_libraries(executor_runner PRIVATE -Wl,--no-as-needed qnn_executorch_backend)
endif()
