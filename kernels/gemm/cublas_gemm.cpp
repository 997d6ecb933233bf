#include "kernels/gemm/cublas_gemm.hpp"

#include <cublas_v2.h>

#include <string>

#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/error.hpp"

namespace tilesim::gpu {
namespace {

// What NVIDIA advises for Hopper. With less, cuBLAS passes over its split-K kernels.
constexpr std::int64_t kWorkspaceBytes = std::int64_t{32} << 20;

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) {
    throw Refusal("cuBLAS has no kernel for this shape and type.");
  }
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw GpuError(std::string("cuBLAS failed: ") + cublasGetStatusString(status) + ".");
  }
}

// Lives as long as the process, since making one takes longer than measuring a row.
cublasHandle_t handle() {
  static const Buffer workspace(kWorkspaceBytes);
  static cublasContext* const shared = [] {
    cublasHandle_t created = nullptr;
    check_cublas(cublasCreate(&created));
    check_cublas(cublasSetWorkspace(created, workspace.data(), kWorkspaceBytes));
    return created;
  }();
  return shared;
}

}  // namespace

// cuBLAS is column-major, so it is asked for the transposed product, with B first.
void launch_cublas_gemm(const GemmTensors& tensors) {
  const GemmShape& shape = tensors.shape;
  const cudaDataType type = shape.dtype == Dtype::F16 ? CUDA_R_16F : CUDA_R_16BF;
  const cublasOperation_t b_layout = shape.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int b_pitch = shape.transpose_b ? shape.k : shape.n;
  const float one = 1;
  const float zero = 0;
  if (shape.batch == 1) {
    check_cublas(cublasGemmEx(handle(), b_layout, CUBLAS_OP_N, shape.n, shape.m, shape.k, &one,
                              tensors.b, type, b_pitch, tensors.a, type, shape.k, &zero, tensors.c,
                              type, shape.n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    return;
  }
  const std::int64_t a_stride = shape.broadcast_a ? 0 : std::int64_t{shape.m} * shape.k;
  const std::int64_t b_stride = std::int64_t{shape.k} * shape.n;
  const std::int64_t c_stride = std::int64_t{shape.m} * shape.n;
  check_cublas(cublasGemmStridedBatchedEx(
      handle(), b_layout, CUBLAS_OP_N, shape.n, shape.m, shape.k, &one, tensors.b, type, b_pitch,
      b_stride, tensors.a, type, shape.k, a_stride, &zero, tensors.c, type, shape.n, c_stride,
      shape.batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace tilesim::gpu
