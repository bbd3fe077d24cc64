# Stands in for llama.cpp's checkout: it checks the recipe's options, and builds a program that hands
# over to the real tool, which -DREAL_TOOL names.
cmake_minimum_required(VERSION 3.21)
project(llama.cpp C)

option(GGML_NATIVE "" ON)
if(GGML_NATIVE OR NOT GGML_BACKEND_DL)
  message(FATAL_ERROR "That would run only on the machine that built it")
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_library(ggml-cpu-any MODULE main.c)
add_executable(llama-bench main.c)
add_dependencies(llama-bench ggml-cpu-any)
add_compile_definitions("REAL_TOOL=\"${REAL_TOOL}\"")
