# Stands in for IREE's checkout: it checks the recipe's options, and builds a program that hands
# over to the real tool, which -DREAL_TOOL names.
cmake_minimum_required(VERSION 3.21)
project(IREE C)

option(IREE_BUILD_COMPILER "" ON)
if(IREE_BUILD_COMPILER)
  message(FATAL_ERROR "That would build all of LLVM")
endif()
if(ANDROID_PLATFORM)
  execute_process(COMMAND "${IREE_HOST_BIN_DIR}/iree-flatcc-cli" --version COMMAND_ERROR_IS_FATAL ANY)
endif()

add_executable(iree-benchmark-module runtime/src/iree/main.c)
target_compile_definitions(iree-benchmark-module PRIVATE "REAL_TOOL=\"${REAL_TOOL}\"")
set_target_properties(iree-benchmark-module PROPERTIES RUNTIME_OUTPUT_DIRECTORY tools)
