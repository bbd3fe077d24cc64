# The files that every runner is built from, beside its adapter.
set(BENCHTASKS_HARNESS
  conductor.cpp generation.cpp main.cpp options.cpp outputs.cpp records.cpp support.cpp
  sustained.cpp usage.cpp)
list(TRANSFORM BENCHTASKS_HARNESS PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
