// The inputs and the output of a language model's method: (tokens, positions) -> logits.
#pragma once

#include <executorch/extension/tensor/tensor.h>

#include <algorithm>
#include <cstring>

#include "harness.h"

namespace benchtasks {

// Whole numbers as a tensor of int32 or int64. It has the shape of `info`, but for its last length.
class Numbers {
 public:
  executorch::aten::Tensor& set(const executorch::runtime::TensorInfo& info,
                                const std::vector<int64_t>& values) {
    const size_t width = executorch::runtime::elementSize(info.scalar_type());
    bytes_.resize(values.size() * width);
    for (size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes_[i * width], &values[i], width);
    std::vector<int32_t> sizes(info.sizes().begin(), info.sizes().end());
    if (!sizes.empty()) sizes.back() = values.size();
    tensor_ = executorch::extension::make_tensor_ptr(std::move(sizes), bytes_.data(),
                                                     info.scalar_type());
    return *tensor_;
  }

 private:
  Bytes bytes_;
  executorch::extension::TensorPtr tensor_;
};

template <typename T>
int64_t largest_in_last_row(const executorch::aten::Tensor& logits) {
  const T* end = logits.const_data_ptr<T>() + logits.numel();
  const T* row = end - logits.size(logits.dim() - 1);
  return std::max_element(row, end, [](float one, float other) { return one < other; }) - row;
}

// The id with the largest logit, after the last of the tokens that the model was given.
inline int64_t likeliest(const executorch::aten::Tensor& logits) {
  using executorch::aten::ScalarType;
  switch (logits.scalar_type()) {
    case ScalarType::Float:
      return largest_in_last_row<float>(logits);
    case ScalarType::Half:
      return largest_in_last_row<executorch::aten::Half>(logits);
    case ScalarType::BFloat16:
      return largest_in_last_row<executorch::aten::BFloat16>(logits);
    default:
      throw Failure("runner-failed", "the model's first output holds no logits");
  }
}

}  // namespace benchtasks
