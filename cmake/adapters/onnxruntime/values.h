// From the harness's raw tensors to ONNX Runtime's values, and back.
//
// Strings travel padded with zeros to the longest, whose length is a last dimension.
#pragma once

#include <numeric>

#include "api.h"

namespace benchtasks::ort {

struct Dtype {
  std::string name;
  size_t width;
};
// By ONNX's number for the type.
inline const std::map<int, Dtype> kDtypes = {
    {1, {"float32", 4}},         {2, {"uint8", 1}},
    {3, {"int8", 1}},            {4, {"uint16", 2}},
    {5, {"int16", 2}},           {6, {"int32", 4}},
    {7, {"int64", 8}},           {8, {"string", 1}},
    {9, {"bool", 1}},            {10, {"float16", 2}},
    {11, {"float64", 8}},        {12, {"uint32", 4}},
    {13, {"uint64", 8}},         {14, {"complex64", 8}},
    {15, {"complex128", 16}},    {16, {"bfloat16", 2}},
    {17, {"float8_e4m3fn", 1}},  {18, {"float8_e4m3fnuz", 1}},
    {19, {"float8_e5m2", 1}},    {20, {"float8_e5m2fnuz", 1}},
    {24, {"float8_e8m0fnu", 1}}};
constexpr int kString = 8;
enum ValueType { kTensor = 1, kSequence = 2, kMap = 3 };

inline const Dtype& dtype(int type) {
  if (const auto found = kDtypes.find(type); found != kDtypes.end()) return found->second;
  throw Failure("unsupported-type", "Unsupported tensor type: " + std::to_string(type));
}

inline int type_named(const std::string& name) {
  for (const auto& [type, known] : kDtypes) {
    if (known.name == name) return type;
  }
  throw Failure("unsupported-type", "Unsupported tensor type: " + name);
}

inline size_t elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

inline Shape shape_of(Handle tensor_info) {
  Shape shape(get<size_t>(GetDimensionsCount, tensor_info));
  GetDimensions(tensor_info, shape.data(), shape.size());
  return shape;
}

inline Value make_tensor(int type, Shape shape, const Bytes& bytes) {
  const size_t longest = type == kString ? shape.back() : 0;
  if (type == kString) shape.pop_back();
  Value value(get<Handle>(CreateTensorAsOrtValue, allocator(), shape.data(), shape.size(), type));
  if (type != kString) {
    std::copy(bytes.begin(), bytes.end(), get<uint8_t*>(GetTensorMutableData, value.get()));
    return value;
  }
  std::vector<std::string> strings;
  for (size_t i = 0; i < elements(shape); ++i) {
    strings.emplace_back(bytes.begin() + i * longest, bytes.begin() + (i + 1) * longest);
  }
  std::vector<Text> texts;
  for (const std::string& each : strings) texts.push_back(each.c_str());
  FillStringTensor(value.get(), texts.data(), texts.size());
  return value;
}

// The API makes no empty sequence, so a model of the one operator SequenceEmpty does.
inline Value make_empty_sequence(Handle env, int type) {
  const auto number = [](int field, int value) { return std::string{char(field << 3), char(value)}; };
  const auto text = [](int field, const std::string& value) {
    return std::string{char(field << 3 | 2), char(value.size())} + value;
  };
  const std::string is_integer = "\xa0\x01\x02";  // an attribute's field 20, its type
  const std::string attribute = text(1, "dtype") + number(3, type) + is_integer;
  const std::string node = text(2, "s") + text(4, "SequenceEmpty") + text(5, attribute);
  const std::string graph = text(1, node) + text(2, "g") + text(12, text(1, "s"));
  const std::string model = number(1, 7) + text(7, graph) + text(8, number(2, 13));

  const SessionOptions settings(get<Handle>(CreateSessionOptions));
  SetIntraOpNumThreads(settings.get(), 1);
  const Session session(
      get<Handle>(CreateSessionFromArray, env, model.data(), model.size(), settings.get()));
  const Text name = "s";
  return Value(get<Handle>(Run, session.get(), nullptr, nullptr, nullptr, 0, &name, 1));
}

inline Value make_sequence(Handle env, int type, const std::vector<Value>& tensors) {
  if (tensors.empty()) return make_empty_sequence(env, type);
  std::vector<Handle> handles;
  for (const Value& tensor : tensors) handles.push_back(tensor.get());
  return Value(get<Handle>(CreateValue, handles.data(), handles.size(), kSequence));
}

inline Output read_strings(Handle value, Shape shape) {
  std::string all(get<size_t>(GetStringTensorDataLength, value), '\0');
  std::vector<size_t> starts(elements(shape));
  if (!starts.empty()) GetStringTensorContent(value, all.data(), all.size(), starts.data(), starts.size());
  starts.push_back(all.size());
  size_t longest = 0;
  for (size_t i = 1; i < starts.size(); ++i) longest = std::max(longest, starts[i] - starts[i - 1]);
  shape.push_back(longest);
  Bytes padded(elements(shape));
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    std::copy(all.begin() + starts[i], all.begin() + starts[i + 1], padded.begin() + i * longest);
  }
  return {"string", shape, padded};
}

// Add a value's tensors: those of a sequence in order, and a map's keys and then its values.
inline void read_value(Handle value, std::vector<Output>& all) {
  if (!value || !get<int>(HasValue, value)) return;
  if (const int kind = get<int>(GetValueType, value); kind == kSequence || kind == kMap) {
    for (size_t i = 0; i < get<size_t>(GetValueCount, value); ++i) {
      read_value(Value(get<Handle>(GetValue, value, i, allocator())).get(), all);
    }
    return;
  }
  const TensorInfo info(get<Handle>(GetTensorTypeAndShape, value));
  const int type = get<int>(GetTensorElementType, info.get());
  const Shape shape = shape_of(info.get());
  if (type == kString) return all.push_back(read_strings(value, shape));
  const size_t size = elements(shape) * dtype(type).width;
  const uint8_t* values = get<uint8_t*>(GetTensorMutableData, value);
  all.push_back({dtype(type).name, shape, Bytes(values, values + size)});
}

}  // namespace benchtasks::ort
