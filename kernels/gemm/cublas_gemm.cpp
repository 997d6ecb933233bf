#include "kernels/gemm/cublas_gemm.hpp"

#include <bit>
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
    throw GpuError(std::string("cuBLAS failed: ") + cublasLtGetStatusString(status) + ".");
  }
}

// These live as long as the process, since making them takes longer than measuring a row.
cublasLtHandle_t handle() {
  static cublasLtContext* const shared = [] {
    cublasLtHandle_t created = nullptr;
    check_cublas(cublasLtCreate(&created));
    return created;
  }();
  return shared;
}

void* workspace() {
  static const Buffer shared(kWorkspaceBytes);
  return shared.data();
}

cudaDataType data_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::F16:
      return CUDA_R_16F;
    case Dtype::Bf16:
      return CUDA_R_16BF;
    case Dtype::F32:
    case Dtype::Tf32:
      return CUDA_R_32F;
    case Dtype::Fp8:
      return CUDA_R_8F_E4M3;
    case Dtype::I8:
      return CUDA_R_8I;
    case Dtype::I4:
      return CUDA_R_4I;
    case Dtype::I32:
      break;
  }
  return CUDA_R_32I;
}

cublasComputeType_t compute_type(Dtype dtype) {
  if (dtype == Dtype::I8) {
    return CUBLAS_COMPUTE_32I;
  }
  return dtype == Dtype::Tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

}  // namespace

// cuBLAS is column-major, so it is asked for the transposed product, with B first.
CublasGemm::CublasGemm(const GemmTensors& tensors)
    : tensors_(tensors),
      a_(describe(tensors.shape.dtype, tensors.shape.m, tensors.shape.k,
                  tensors.shape.broadcast_a)),
      b_(tensors.shape.transpose_b
             ? describe(tensors.shape.b_dtype, tensors.shape.n, tensors.shape.k, false)
             : describe(tensors.shape.b_dtype, tensors.shape.k, tensors.shape.n, false)),
      c_(describe(tensors.shape.out_dtype, tensors.shape.m, tensors.shape.n, false)) {
  const GemmShape& shape = tensors.shape;
  cublasLtMatmulDesc_t product = nullptr;
  check_cublas(cublasLtMatmulDescCreate(&product, compute_type(shape.dtype),
                                        shape.dtype == Dtype::I8 ? CUDA_R_32I : CUDA_R_32F));
  product_.reset(product);
  const cublasOperation_t b_layout = shape.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  check_cublas(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &b_layout,
                                              sizeof b_layout));
  cublasLtMatmulPreferenceOpaque_t preference{};
  check_cublas(cublasLtMatmulPreferenceInit(&preference));
  // As PyTorch calls it, a product of integers gets no workspace.
  const std::int64_t room = shape.dtype == Dtype::I8 ? 0 : kWorkspaceBytes;
  check_cublas(cublasLtMatmulPreferenceSetAttribute(
      &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room, sizeof room));
  cublasLtMatmulHeuristicResult_t first{};
  int found = 0;
  check_cublas(cublasLtMatmulAlgoGetHeuristic(handle(), product, b_.get(), a_.get(), c_.get(),
                                              c_.get(), &preference, 1, &first, &found));
  check_cublas(found > 0 ? first.state : CUBLAS_STATUS_NOT_SUPPORTED);
  algorithm_ = first.algo;
}

// A row-major matrix, or one for each of the batch unless it is shared.
CublasGemm::Layout CublasGemm::describe(Dtype dtype, int rows, int columns, bool shared) const {
  cublasLtMatrixLayout_t created = nullptr;
  check_cublas(cublasLtMatrixLayoutCreate(&created, data_type(dtype),
                                          static_cast<std::uint64_t>(columns),
                                          static_cast<std::uint64_t>(rows), columns));
  Layout layout(created, cublasLtMatrixLayoutDestroy);
  if (const int batch = tensors_.shape.batch; batch > 1) {
    const std::int64_t stride = shared ? 0 : std::int64_t{rows} * columns;
    check_cublas(cublasLtMatrixLayoutSetAttribute(created, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                  &batch, sizeof batch));
    check_cublas(cublasLtMatrixLayoutSetAttribute(
        created, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
  }
  return layout;
}

void CublasGemm::launch() const {
  // Both have the type of the sums, in which zero has the same bits.
  const int one = tensors_.shape.dtype == Dtype::I8 ? 1 : std::bit_cast<int>(1.0F);
  const int zero = 0;
  check_cublas(cublasLtMatmul(handle(), product_.get(), &one, tensors_.b, b_.get(), tensors_.a,
                              a_.get(), &zero, tensors_.c, c_.get(), tensors_.c, c_.get(),
                              &algorithm_, workspace(), kWorkspaceBytes, nullptr));
}

}  // namespace tilesim::gpu
