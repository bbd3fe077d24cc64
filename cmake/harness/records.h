// The JSON lines that the host reads.
#pragma once

#include "harness.h"

namespace benchtasks {

std::string json(int64_t number);
std::string json(const std::string& text);
std::string json(Clock::duration time);  // in nanoseconds
std::string json(const Effective& settings);

template <typename T>
std::string json(const T* first, size_t count) {
  std::string list;
  for (size_t i = 0; i < count; ++i) list += (i ? "," : "") + json(first[i]);
  return '[' + list + ']';
}

template <typename T>
std::string json(const std::optional<T>& value) {
  return value ? json(*value) : "null";
}

// Print a record. `fields` are its members after "event".
void emit(const char* event, const std::string& fields);

// Print a list of times, as many records as keep the lines short.
void emit_times(const char* event, const Clock::duration* times, size_t count);

}  // namespace benchtasks
