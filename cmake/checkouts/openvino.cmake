# Included by OpenVINO's own project() when benchmark_app is built from a checkout.

# By default every build writes to the checkout's bin/, over the files of the last one.
set(OUTPUT_ROOT "${CMAKE_BINARY_DIR}")

# benchmark_app opens plugins and front ends by name, so its target doesn't build them.
function(benchtasks_build_plugins)
  foreach(group ov_plugins ov_frontends)
    if(TARGET benchmark_app AND TARGET ${group})
      add_dependencies(benchmark_app ${group})
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL benchtasks_build_plugins)
