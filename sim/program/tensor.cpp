#include "sim/program/tensor.hpp"

#include "sim/base/errors.hpp"

namespace tilesim {

Bytes size_of(const Tensor& tensor) {
  const std::string what = "the size of " + tensor.name;
  const std::vector<Extent> runs =
      tensor.ragged.empty() ? std::vector{tensor.extent} : tensor.ragged;
  const Count matrices = tensor.batch / std::ssize(runs);
  Count bytes = 0;
  for (const Extent run : runs) {
    const Count element = size_of(tensor.dtype).count();
    bytes =
        checked_sum(bytes, checked_product({matrices, run.rows, run.columns, element}, what), what);
  }
  return Bytes(bytes);
}

}  // namespace tilesim
