cmake_minimum_required(VERSION 3.28)
project(bare_loop LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(executorch CONFIG REQUIRED)
add_executable(bare_loop main.cpp)
target_link_libraries(bare_loop PRIVATE
  executorch::runtime executorch::threadpool executorch::kernels_optimized executorch::backend_xnnpack)
