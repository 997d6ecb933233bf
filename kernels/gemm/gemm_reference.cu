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

struct Factors {
  GemmTensors tensors;
  ScaleTensors scales;
  std::array<ScaleTable, 2> tables;

  __device__ double entry(int index, std::int64_t matrix, int k, int column) const {
    const ScaleTable& table = tables[index];
    return read_element(scales[index], table.dtype,
                        (matrix * table.rows + k / tensors.shape.scale_k) * table.columns + column);
  }

  __device__ double a(std::int64_t matrix, int row, int k) const {
    const GemmShape& shape = tensors.shape;
    if (row >= shape.m || k >= shape.k) {
      return 0;
    }
    matrix = shape.broadcast_a ? 0 : matrix;
    return read_element(tensors.a, shape.dtype, (matrix * shape.m + row) * shape.k + k) *
           (shape.scaling == Scaling::Blocks ? entry(0, matrix, k, row) : 1);
  }

  __device__ double b(std::int64_t matrix, int k, int column) const {
    const GemmShape& shape = tensors.shape;
    if (column >= shape.n || k >= shape.k) {
      return 0;
    }
    const bool packed = shape.b_dtype == Dtype::I4;
    const int place = packed ? k / 32 * 32 + k % 8 / 2 * 8 + k % 2 * 4 + k % 32 / 8 : k;
    const double stored =
        read_element(tensors.b, shape.b_dtype,
                     shape.transpose_b ? (matrix * shape.n + column) * shape.k + place
                                       : (matrix * shape.k + place) * shape.n + column);
    if (packed) {
      const double zero = shape.zero_points ? entry(1, matrix, k, column) : kSymmetricZero;
      return (stored - zero) * entry(0, matrix, k, column);
    }
    return stored *
           (shape.scaling == Scaling::Blocks ? entry(1, matrix, k, column / kScaleBlock) : 1);
  }
};

__global__ void compare_product(const __grid_constant__ Factors factors, double typical,
                                float* worst) {
  const GemmTensors& tensors = factors.tensors;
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
#pragma unroll 1
    for (int offset = 0; offset < kTile; offset += kSide) {
      a[x][y + offset] = factors.a(matrix, row + offset, first_k + x);
      b[y][x + offset] = factors.b(matrix, first_k + y, column + offset);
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
        const double value =
            read_element(tensors.c, shape.out_dtype,
                         (matrix * shape.m + row + i * kSide) * shape.n + column + j * kSide);
        error = fmaxf(error, scaled_error(value, sums[i][j], typical));
      }
    }
  }
  keep_worst(worst, error);
}

}  // namespace

double gemm_error(const GemmTensors& tensors, const ScaleTensors& scales, double typical) {
  const GemmShape& shape = tensors.shape;
  const Buffer worst(sizeof(float));
  const int blocks = shape.batch * ceil_div(shape.m, kTile) * ceil_div(shape.n, kTile);
  launch(compare_product, {.blocks = blocks, .threads = kSide * kSide},
         Factors{tensors, scales, scale_tables(shape, {})}, typical, worst.data<float>());
  return worst.read<float>().front();
}

}  // namespace tilesim::gpu
