# Adds our runner to an ExecuTorch checkout's own build. Its project() includes this file.

# Links our runner to whatever executor_runner links, so the two have the same kernels and backends.
# Where the checkout lacks a part, no target is added, and executor_runner is built instead.
function(benchtasks_add_runner)
  set(extensions extension_module_static extension_tensor extension_threadpool)
  foreach(needed executor_runner ${extensions})
    if(NOT TARGET ${needed})
      message(STATUS "benchtasks: this checkout has no target ${needed}")
      return()
    endif()
  endforeach()

  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH ours)
  set(runner benchtasks-executorch)
  include("${ours}/harness/sources.cmake")
  add_executable(${runner} ${BENCHTASKS_HARNESS} "${ours}/adapters/executorch.cpp")
  foreach(name LINK_LIBRARIES LINK_OPTIONS COMPILE_OPTIONS COMPILE_DEFINITIONS)
    get_property(value TARGET executor_runner PROPERTY ${name})
    set_property(TARGET ${runner} PROPERTY ${name} "${value}")
  endforeach()
  target_link_libraries(${runner} PRIVATE ${extensions})
  target_include_directories(${runner} PRIVATE "${ours}/harness")
  target_compile_features(${runner} PRIVATE cxx_std_17)
  # A build for size turns exceptions off, and the harness reports its failures with them.
  target_compile_options(${runner} PRIVATE
    -fexceptions -funwind-tables "-ffile-prefix-map=${ours}=.")
  if(EXECUTORCH_ENABLE_EVENT_TRACER)
    target_compile_definitions(${runner} PRIVATE BENCHTASKS_TRACER)
  endif()
endfunction()
cmake_language(DEFER CALL benchtasks_add_runner)
