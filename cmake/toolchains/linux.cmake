# Cross-compiling for glibc Linux. The caller names CMAKE_SYSTEM_PROCESSOR and the compilers.
set(CMAKE_SYSTEM_NAME Linux)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_SYSTEM_PROCESSOR)
