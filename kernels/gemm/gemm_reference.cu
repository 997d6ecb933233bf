// The product in f64, compared with C as it is computed. It shares no indexing with the kernels.

#include "kernels/gemm/gemm_kernels.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/elements.cuh"
#include "kernels/runtime/launch.hpp"
#include "kernels/runtime/worst_error.cuh"

namespace tilesim::gpu {
namespace {

// A block of 16x16 threads takes 64x64 of C, 16 of k at a time.
constexpr int kSide = 16;
constexpr int kPerThread = 4;
constexpr int kTile = kSide * kPerThread;

__device__ double a_at(const GemmTensors& tensors, std::int64_t matrix, int row, int k) {
  const GemmShape& shape = tensors.shape;
  if (row >= shape.m || k >= shape.k) {
    return 0;
  }
  const std::int64_t first_row = shape.broadcast_a ? 0 : matrix * shape.m;
  return read_element(tensors.a, shape.dtype, (first_row + row) * shape.k + k);
}

__device__ double b_at(const GemmTensors& tensors, std::int64_t matrix, int k, int column) {
  const GemmShape& shape = tensors.shape;
  if (column >= shape.n || k >= shape.k) {
    return 0;
  }
  return read_element(tensors.b, shape.dtype,
                      shape.transpose_b ? (matrix * shape.n + column) * shape.k + k
                                        : (matrix * shape.k + k) * shape.n + column);
}

__global__ void compare_product(GemmTensors tensors, float* worst) {
  __shared__ double a[kSide][kTile + 1];
  __shared__ double b[kSide][kTile + 1];
  const GemmShape& shape = tensors.shape;
  const int tiles_m = ceil_div(shape.m, kTile);
  const int tiles_n = ceil_div(shape.n, kTile);
  const std::int64_t matrix = blockIdx.x / tiles_n / tiles_m;
  const int y = threadIdx.x / kSide;
  const int x = threadIdx.x % kSide;
  const int row = blockIdx.x / tiles_n % tiles_m * kTile + y;
  const int column = blockIdx.x % tiles_n * kTile + x;

  double sums[kPerThread][kPerThread] = {};
  for (int first_k = 0; first_k < shape.k; first_k += kSide) {
    for (int offset = 0; offset < kTile; offset += kSide) {
      a[x][y + offset] = a_at(tensors, matrix, row + offset, first_k + x);
      b[y][x + offset] = b_at(tensors, matrix, first_k + y, column + offset);
    }
    __syncthreads();
    for (int k = 0; k < kSide; ++k) {
      for (int i = 0; i < kPerThread; ++i) {
        for (int j = 0; j < kPerThread; ++j) {
          sums[i][j] += a[k][y + i * kSide] * b[k][x + j * kSide];
        }
      }
    }
    __syncthreads();
  }

  float error = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
#pragma unroll
    for (int j = 0; j < kPerThread; ++j) {
      if (row + i * kSide < shape.m && column + j * kSide < shape.n) {
        const float value =
            read_element(tensors.c, shape.dtype,
                         (matrix * shape.m + row + i * kSide) * shape.n + column + j * kSide);
        error = fmaxf(error, scaled_error(value, sums[i][j], sqrtf(shape.k)));
      }
    }
  }
  keep_worst(worst, error);
}

}  // namespace

double gemm_error(const GemmTensors& tensors) {
  const GemmShape& shape = tensors.shape;
  const Buffer worst(sizeof(float));
  const int blocks = shape.batch * ceil_div(shape.m, kTile) * ceil_div(shape.n, kTile);
  launch(compare_product, {.blocks = blocks, .threads = kSide * kSide}, tensors,
         worst.data<float>());
  return worst.read<float>().front();
}

}  // namespace tilesim::gpu
