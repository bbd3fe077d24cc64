# There is no CMake package and no header; litert/api.h declares what the adapter calls.
find_library(LITERT_LIBRARY LiteRt PATHS "${LITERT_DIR}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
target_link_libraries(${runner} PRIVATE "${LITERT_LIBRARY}")
