#include "kernels/runtime/tensor_map.hpp"

#include <array>
#include <string>

#include "kernels/runtime/device.hpp"
#include "kernels/runtime/error.hpp"

namespace tilesim::gpu {
namespace {

using Encoder = decltype(&cuTensorMapEncodeTiled);

// Asked for at run time, so that the program starts on a machine with no driver.
Encoder find_encoder() {
  constexpr unsigned kIntroducedIn = 12000;
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, kIntroducedIn,
                                         cudaEnableDefault, nullptr),
        "finding cuTensorMapEncodeTiled");
  if (function == nullptr) {
    throw GpuError("the driver has no cuTensorMapEncodeTiled. Update it.");
  }
  return reinterpret_cast<Encoder>(function);
}

CUtensorMapDataType data_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::F16:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case Dtype::Bf16:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case Dtype::F32:
    case Dtype::Tf32:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case Dtype::Fp8:
    case Dtype::I8:
    case Dtype::I4:
      return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case Dtype::I32:
      break;
  }
  return CU_TENSOR_MAP_DATA_TYPE_INT32;
}

CUtensorMapSwizzle swizzle(int row_bytes) {
  if (row_bytes == 32) {
    return CU_TENSOR_MAP_SWIZZLE_32B;
  }
  return row_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
}

}  // namespace

CUtensorMap make_tensor_map(const TensorView& tensor, const Box& box) {
  static const Encoder encode = find_encoder();
  const int element_bytes = bytes_of(tensor.dtype);
  const int row_bytes = bytes_of(tensor.dtype, box.columns);
  const std::array sizes{
      static_cast<cuuint64_t>(bytes_of(tensor.dtype, tensor.columns) / element_bytes),
      static_cast<cuuint64_t>(tensor.rows), static_cast<cuuint64_t>(tensor.matrices)};
  const cuuint64_t pitch = sizes[0] * static_cast<cuuint64_t>(element_bytes);
  const std::array strides{pitch, pitch * sizes[1]};
  const std::array<cuuint32_t, 3> box_sizes{static_cast<cuuint32_t>(row_bytes / element_bytes),
                                            static_cast<cuuint32_t>(box.rows), 1};
  const std::array<cuuint32_t, 3> element_steps{1, 1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, data_type(tensor.dtype), sizes.size(), tensor.data, sizes.data(), strides.data(),
             box_sizes.data(), element_steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
             box.swizzled ? swizzle(row_bytes) : CU_TENSOR_MAP_SWIZZLE_NONE,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw GpuError("describing a tensor to TMA failed with code " + std::to_string(status) + ".");
  }
  return map;
}

}  // namespace tilesim::gpu
