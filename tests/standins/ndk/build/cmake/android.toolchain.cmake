# Stands in for the NDK's toolchain file. It takes the same variables, but compiles with this
# machine's compiler, because that is what the rig's Android-looking devices can run.
get_filename_component(ANDROID_NDK "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(STANDIN_NDK ON)

if(ANDROID_STL STREQUAL "c++_shared")
  file(GLOB _stl "${ANDROID_NDK}/toolchains/llvm/prebuilt/*/sysroot/usr/lib/*/libc++_shared.so")
  list(GET _stl 0 _stl)
  set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-Wl,--no-as-needed \"${_stl}\"")
  set(CMAKE_C_STANDARD_LIBRARIES_INIT "${CMAKE_CXX_STANDARD_LIBRARIES_INIT}")
endif()
