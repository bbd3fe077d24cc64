find_package(executorch CONFIG REQUIRED)

# Named one by one, because ${EXECUTORCH_LIBRARIES} also needs CUDA.
set(components runtime threadpool kernels_optimized kernels_quantized backend_xnnpack etdump)
if(TARGET executorch::kernels_torchao)
  list(APPEND components kernels_torchao)
endif()

foreach(component IN LISTS components)
  # The package asks for an rpath into itself, which would put this machine's path in the runner.
  get_property(options TARGET executorch::${component} PROPERTY INTERFACE_LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "^LINKER:-rpath,")
  set_property(TARGET executorch::${component} PROPERTY INTERFACE_LINK_OPTIONS ${options})
  target_link_libraries(${runner} PRIVATE executorch::${component})
endforeach()

# Its assertions hold the names of its headers.
get_property(headers TARGET executorch::runtime PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
list(GET headers 0 headers)
target_compile_options(${runner} PRIVATE "-ffile-prefix-map=${headers}=.")
