# The targets that our runner takes from a checkout. The real wheel's libraries stand behind them.
enable_language(CXX)
include(${CMAKE_CURRENT_LIST_DIR}/wheel.cmake)

foreach(name extension_module_static extension_tensor extension_threadpool)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE executorch::runtime executorch::threadpool)
  target_include_directories(${name} INTERFACE ${CMAKE_CURRENT_LIST_DIR}/include)
endforeach()

# Only executor_runner names these, so our runner has them only if it links what that links.
add_library(checkout_kernels STATIC ${CMAKE_CURRENT_LIST_DIR}/announce.c)
target_link_libraries(executor_runner PRIVATE
  $<LINK_LIBRARY:WHOLE_ARCHIVE,checkout_kernels> executorch::kernels_optimized)
if(EXECUTORCH_BUILD_XNNPACK)
  target_link_libraries(executor_runner PRIVATE executorch::backend_xnnpack)
endif()
if(EXECUTORCH_ENABLE_EVENT_TRACER)
  target_link_libraries(executor_runner PRIVATE executorch::etdump)
endif()
