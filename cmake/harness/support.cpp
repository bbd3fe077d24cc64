// Files and input values, as every adapter needs them.
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "harness.h"

namespace benchtasks {
namespace {

using namespace std::string_view_literals;

// The number 1 of each type, little-endian. Any other type gets bytes of 1.
constexpr std::pair<std::string_view, std::string_view> kOnes[] = {
    {"int16", "\1\0"sv},
    {"uint16", "\1\0"sv},
    {"bits16", "\1\0"sv},
    {"int32", "\1\0\0\0"sv},
    {"uint32", "\1\0\0\0"sv},
    {"qint32", "\1\0\0\0"sv},
    {"int64", "\1\0\0\0\0\0\0\0"sv},
    {"uint64", "\1\0\0\0\0\0\0\0"sv},
    {"float8_e5m2", "\x3c"sv},
    {"float8_e4m3fn", "\x38"sv},
    {"float8_e5m2fnuz", "\x40"sv},
    {"float8_e4m3fnuz", "\x40"sv},
    {"float16", "\0\x3c"sv},
    {"bfloat16", "\x80\x3f"sv},
    {"float32", "\0\0\x80\x3f"sv},
    {"float64", "\0\0\0\0\0\0\xf0\x3f"sv},
    {"complex32", "\0\x3c\0\0"sv},
    {"complex64", "\0\0\x80\x3f\0\0\0\0"sv},
    {"complex128", "\0\0\0\0\0\0\xf0\x3f\0\0\0\0\0\0\0\0"sv},
};

Bytes ones(const std::string& dtype, size_t size) {
  Bytes bytes(size, 1);
  for (const auto& [name, one] : kOnes) {
    if (name != dtype) continue;
    for (size_t i = 0; i < size; ++i) bytes[i] = one[i % one.size()];
  }
  return bytes;
}

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

Failure io_failure(const std::string& verb, const std::string& path) {
  return Failure("runner-io", "can't " + verb + " " + path + ": " + std::strerror(errno));
}

}  // namespace

Bytes read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file || fseeko(file.get(), 0, SEEK_END) != 0) throw io_failure("read", path);
  Bytes bytes(ftello(file.get()));
  std::rewind(file.get());
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) {
    throw io_failure("read", path);
  }
  return bytes;
}

void write_file(const std::string& path, const void* data, size_t size) {
  const File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(data, 1, size, file.get()) != size || std::fflush(file.get()) != 0) {
    throw io_failure("write", path);
  }
}

Bytes input_bytes(const Options& options, size_t index, const std::string& dtype, size_t size) {
  if (index >= options.inputs.size()) return ones(dtype, size);
  const Input& input = options.inputs[index];
  Bytes bytes = input.values ? *input.values : read_file(input.path);
  if (bytes.size() != size) {
    throw Failure("bad-input", "input " + std::to_string(index) + " takes " +
                                   std::to_string(size) + " bytes of " + dtype +
                                   ", but its file has " + std::to_string(bytes.size()));
  }
  return bytes;
}

}  // namespace benchtasks
