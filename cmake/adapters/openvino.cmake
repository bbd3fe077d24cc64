find_package(OpenVINO CONFIG REQUIRED COMPONENTS Runtime)
find_package(Threads REQUIRED)
target_link_libraries(${runner} PRIVATE openvino::runtime Threads::Threads)

# Its assertions hold the names of its headers.
get_filename_component(package "${OpenVINO_DIR}" DIRECTORY)
target_compile_options(${runner} PRIVATE "-ffile-prefix-map=${package}=.")
