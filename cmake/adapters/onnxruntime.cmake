# The adapter opens the library itself, so that it can switch telemetry off before that starts.
target_link_libraries(${runner} PRIVATE ${CMAKE_DL_LIBS})
