# The wheel has no CMake package and no headers; the adapter declares what it calls.
find_library(ONERT_LIBRARY onert PATHS "${ONERT_DIR}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
target_link_libraries(${runner} PRIVATE "${ONERT_LIBRARY}" ${CMAKE_DL_LIBS})
target_link_options(${runner} PRIVATE "LINKER:-rpath-link,${ONERT_DIR}/nnfw")
