#include "sim/numerics/tensor_values.hpp"

#include <algorithm>
#include <limits>

#include "sim/numerics/rounding.hpp"

namespace tilesim {
namespace {

// Integer inputs are small, so that f32 holds their sums exactly.
constexpr float kIntegerSpread = 4;

// Uniform in [-1, 1), from a 64-bit mixing function.
float uniform(std::uint64_t key) {
  key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
  key = (key ^ key >> 27) * 0x94D049BB133111EB;
  return static_cast<float>(static_cast<std::int32_t>(key >> 40)) * 0x1p-23F - 1;
}

}  // namespace

TensorValues::TensorValues(const Program& program, std::uint64_t seed)
    : program_(program), seed_(seed), updates_(program.tensors.size()) {
  for (const Tensor& tensor : program.tensors) {
    const Count size = tensor.contents == Contents::Input ? 0 : tensor.batch * tensor.extent.area();
    stored_.emplace_back(
        static_cast<std::size_t>(size),
        tensor.contents == Contents::Zeros ? 0 : std::numeric_limits<float>::quiet_NaN());
  }
}

std::size_t TensorValues::index_of(TensorId tensor, Count matrix, Count row, Count column) const {
  const Extent extent = program_.tensors[tensor].extent;
  return static_cast<std::size_t>((matrix * extent.rows + row) * extent.columns + column);
}

void TensorValues::read_row(TensorId tensor, Count matrix, Offset at, Count size,
                            float* values) const {
  const std::size_t first = index_of(tensor, matrix, at.row, at.column);
  const Tensor& source = program_.tensors[tensor];
  if (source.contents != Contents::Input) {
    std::copy_n(&stored_[tensor.index][first], size, values);
    return;
  }
  const float spread = is_integer(source.dtype) ? kIntegerSpread : 1;
  const std::uint64_t stream = (seed_ << 16 | tensor.index) * 0xD1342543DE82EF95;
  for (std::size_t index = 0; index < static_cast<std::size_t>(size); ++index) {
    values[index] =
        rounded(spread * uniform(stream + (first + index) * 0x9E3779B97F4A7C15), source.dtype);
  }
}

float TensorValues::get(TensorId tensor, Count matrix, Count row, Count column) const {
  float value = 0;
  read_row(tensor, matrix, {row, column}, 1, &value);
  return value;
}

void TensorValues::set(TensorId tensor, Count matrix, Count row, Count column, float value) {
  stored_[tensor.index].at(index_of(tensor, matrix, row, column)) =
      rounded(value, program_.tensors[tensor].dtype);
}

void TensorValues::update(TensorId tensor, Count matrix, Count row, Count column, float value) {
  set(tensor, matrix, row, column, value);
  std::vector<std::int32_t>& updates = updates_[tensor.index];
  updates.resize(stored_[tensor.index].size());
  most_updates_ = std::max<Count>(most_updates_, ++updates[index_of(tensor, matrix, row, column)]);
}

}  // namespace tilesim
