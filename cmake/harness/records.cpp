#include "records.h"

#include <algorithm>
#include <cstdio>

namespace benchtasks {

std::string json(int64_t number) { return std::to_string(number); }

std::string json(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c < 0x20 || c == '"' || c == '\\') {
      char escape[7];
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      quoted += escape;
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string json(Clock::duration time) {
  return std::to_string(std::chrono::nanoseconds(time).count());
}

std::string json(const Effective& settings) {
  std::string fields;
  for (const auto& [key, value] : settings) {
    fields += (fields.empty() ? "" : ",") + json(key) + ':' +
              std::visit([](const auto& held) { return json(held); }, value);
  }
  return '{' + fields + '}';
}

// A runtime may have left a line of its own unfinished, so a record can start anywhere in one.
void emit(const char* event, const std::string& fields) {
  std::printf("{\"event\":\"%s\",%s}\n", event, fields.c_str());
  std::fflush(stdout);
}

void emit_times(const char* event, const Clock::duration* times, size_t count) {
  constexpr size_t kPerLine = 1000;
  for (size_t at = 0; at < count; at += kPerLine) {
    emit(event, "\"ns\":" + json(times + at, std::min(kPerLine, count - at)));
  }
}

}  // namespace benchtasks
