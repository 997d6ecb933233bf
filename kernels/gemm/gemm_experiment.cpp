#include "kernels/gemm/gemm_experiment.hpp"

#include <cmath>

#include "kernels/gemm/cublas_gemm.hpp"
#include "kernels/gemm/gemm_kernels.hpp"
#include "kernels/runtime/error.hpp"
#include "kernels/runtime/launch.hpp"
#include "kernels/runtime/random.hpp"
#include "kernels/runtime/tensor_map.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kLargestI8 = 127;

Buffer random_factor(Dtype dtype, std::int64_t count, unsigned seed) {
  if (dtype == Dtype::I4) {
    return random_bytes(bytes_of(dtype, count), seed);
  }
  return dtype == Dtype::I8 ? random_integers(dtype, count, kLargestI8, seed)
                            : random_normal(dtype, count, seed);
}

Buffer random_table(const ScaleTable& table, unsigned seed) {
  if (table.elements() == 0) {
    return {};
  }
  return table.dtype == Dtype::I4 ? random_factor(table.dtype, table.elements(), seed)
                                  : random_scales(table.dtype, table.elements(), seed);
}

class GemmExperiment : public Experiment {
 public:
  explicit GemmExperiment(const GemmShape& shape)
      : shape_(shape),
        a_(random_factor(shape.dtype, std::int64_t{shape.a_matrices()} * shape.m * shape.k, 1)),
        b_(random_factor(shape.b_dtype, std::int64_t{shape.batch} * shape.k * shape.n, 2)),
        c_(bytes_of(shape.out_dtype, shape.c_elements())),
        scales_{random_table(scale_tables(shape, {})[0], 3),
                random_table(scale_tables(shape, {})[1], 4)} {}

  void poison() override {
    c_.poison();
    partials_.poison();
  }

  double error() override {
    // The root mean square of a 4-bit weight less a zero point.
    constexpr double kTypicalWeight = 6.5;
    return gemm_error(tensors(), scales(),
                      std::sqrt(shape_.k) * (shape_.b_dtype == Dtype::I4 ? kTypicalWeight : 1));
  }

  // Integers are exact. A weight is rounded once it is scaled, and so is each part that is added in
  // the result's type.
  double tolerance() const override {
    if (shape_.dtype == Dtype::I8) {
      return 0;
    }
    const double roundings =
        (shape_.b_dtype == Dtype::I4 ? 5 : 2) + 3 * std::sqrt(rounded_parts() - 1);
    return unit_roundoff(shape_.out_dtype) * roundings + truncation();
  }

 protected:
  virtual int rounded_parts() const { return 1; }
  // How many products of fp8 the tensor cores add up, before their sum is added in f32.
  virtual int fp8_depth() const { return shape_.scaling == Scaling::None ? shape_.k : kScaleBlock; }

  GemmTensors tensors() const { return {shape_, a_.data(), b_.data(), c_.data()}; }
  ScaleTensors scales() const { return {scales_[0].data(), scales_[1].data()}; }

  float* allocate_partials(std::int64_t elements) {
    partials_ = Buffer(elements * std::int64_t{sizeof(float)});
    return partials_.data<float>();
  }

 private:
  // Tensor cores truncate as they accumulate, which grows with k. In fp8 they keep only 14 bits.
  double truncation() const {
    if (shape_.dtype == Dtype::Fp8) {
      return std::sqrt(fp8_depth()) * 0x1p-11;
    }
    return shape_.dtype == Dtype::Tf32 ? (shape_.k + 64) * 0x1p-25 : shape_.k * 0x1p-25;
  }

  GemmShape shape_;
  Buffer a_;
  Buffer b_;
  Buffer c_;
  std::array<Buffer, 2> scales_;
  Buffer partials_;
};

GemmGrid plan_grid(const GemmCase& gemm, const void* kernel, LaunchShape& launch_shape) {
  const int resident = resident_clusters(kernel, launch_shape);
  if (resident == 0) {
    throw Refusal("the GPU cannot hold one cluster of these blocks. Use a smaller cluster.");
  }
  const GemmGrid grid = GemmGrid::make(gemm, resident);
  launch_shape.blocks = grid.blocks();
  return grid;
}

class CublasExperiment final : public GemmExperiment {
 public:
  explicit CublasExperiment(const GemmShape& shape) : GemmExperiment(shape), gemm_(tensors()) {}

  void launch() override { gemm_.launch(); }
  std::optional<int> spills() const override { return std::nullopt; }

 private:
  // cuBLAS may split k and add the parts in 16 bits.
  int rounded_parts() const override { return 8; }
  int fp8_depth() const override { return kScaleBlock; }

  CublasGemm gemm_;
};

class AsyncExperiment final : public GemmExperiment {
 public:
  explicit AsyncExperiment(const GemmCase& gemm)
      : GemmExperiment(gemm.shape),
        kernel_(async_gemm_kernel(gemm.shape, gemm.tile)),
        launch_shape_{.threads = 32 * gemm.tile.warps,
                      .smem_bytes = async_smem_bytes(gemm.tile, gemm.stages)},
        arguments_{.tensors = tensors(),
                   .grid = plan_grid(gemm, address_of(kernel_), launch_shape_),
                   .stages = gemm.stages} {
    if (splits() > 1) {
      arguments_.partials = allocate_partials(splits() * gemm.shape.c_elements());
    }
  }

  void launch() override {
    gpu::launch(kernel_, launch_shape_, arguments_);
    if (splits() > 1) {
      launch_sum_partials(tensors(), arguments_.partials, splits());
    }
  }

  std::optional<int> spills() const override { return spilled_words(address_of(kernel_)); }

 private:
  int splits() const { return arguments_.grid.partition.splits; }

  AsyncGemmKernel kernel_;
  LaunchShape launch_shape_;
  AsyncGemmArguments arguments_;
};

TmaGemmKernel tma_kernel_for(const GemmShape& shape, const GemmTile& tile) {
  if (shape.scaling != Scaling::None) {
    return scaled_tma_gemm_kernel(shape, tile);
  }
  return is_half(shape.dtype) ? tma_gemm_kernel(shape, tile) : narrow_tma_gemm_kernel(shape, tile);
}

class TmaExperiment final : public GemmExperiment {
 public:
  explicit TmaExperiment(const GemmCase& gemm)
      : GemmExperiment(gemm.shape),
        kernel_(tma_kernel_for(gemm.shape, gemm.tile)),
        launch_shape_{.threads = 32 * (gemm.tile.warps + 1),
                      .smem_bytes = tma_smem_bytes(gemm.shape, gemm.tile, gemm.stages),
                      .cluster = gemm.cluster_m * gemm.cluster_n},
        arguments_{.shape = gemm.shape,
                   .grid = plan_grid(gemm, address_of(kernel_), launch_shape_),
                   .stages = gemm.stages,
                   .schedule = gemm.schedule,
                   .fixup = gemm.fixup} {
    describe_tensors(gemm);
    describe_scales(gemm);
    allocate_fixup(gemm);
  }

  void launch() override {
    ++arguments_.launch_number;
    gpu::launch(kernel_, launch_shape_, arguments_);
    const int splits = arguments_.grid.partition.splits;
    if (splits > 1 && arguments_.fixup == Fixup::Workspace) {
      launch_sum_partials(tensors(), arguments_.partials, splits);
    }
  }

  std::optional<int> spills() const override { return spilled_words(address_of(kernel_)); }

 private:
  int rounded_parts() const override {
    return arguments_.fixup == Fixup::Atomic ? arguments_.grid.most_parts() : 1;
  }

  // Blocks that share a tile each fetch an equal share of its rows.
  void describe_tensors(const GemmCase& gemm) {
    const auto [shape, a, b, c] = tensors();
    const GemmTile& tile = gemm.tile;
    const auto panel_width = [](Dtype dtype) { return 8 * kPanelRowBytes / bits_of(dtype); };
    arguments_.a = make_tensor_map({a, shape.dtype, shape.a_matrices(), shape.m, shape.k},
                                   {tile.m / gemm.cluster_n, panel_width(shape.dtype)});
    const int b_width = std::min(tile.k, panel_width(shape.b_dtype));
    arguments_.b = shape.transpose_b
                       ? make_tensor_map({b, shape.b_dtype, shape.batch, shape.n, shape.k},
                                         {tile.n / gemm.cluster_m, b_width})
                       : make_tensor_map({b, shape.b_dtype, shape.batch, shape.k, shape.n},
                                         {tile.k / gemm.cluster_m, b_width});
    const int piece = panel_width(shape.out_dtype);
    arguments_.c = make_tensor_map({c, shape.out_dtype, shape.batch, shape.m, shape.n},
                                   is_swapped(shape.scaling, tile)
                                       ? Box{std::min(tile.m, piece), kWarpRows, false}
                                       : Box{kWarpRows, piece});
  }

  void describe_scales(const GemmCase& gemm) {
    arguments_.tables = scale_tables(gemm.shape, gemm.tile);
    for (std::size_t index = 0; index < arguments_.tables.size(); ++index) {
      if (const ScaleTable& table = arguments_.tables[index]; table.elements() > 0) {
        arguments_.table_maps[index] = make_tensor_map(
            {scales()[index], table.dtype, table.matrices, table.rows, table.columns},
            {table.box_rows, table.box_columns, false});
      }
    }
  }

  void allocate_fixup(const GemmCase& gemm) {
    const GemmGrid& grid = arguments_.grid;
    if (grid.most_parts() == 1) {
      return;
    }
    // There are fewer than two cooperative tiles for each worker.
    locks_ = Buffer(std::int64_t{2 * sizeof(int)} * grid.blocks() * gemm.tile.warps);
    arguments_.locks = locks_.data<int>();
    if (gemm.fixup == Fixup::Workspace) {
      arguments_.partials =
          allocate_partials(gemm.schedule == Schedule::SplitK
                                ? grid.partition.splits * gemm.shape.c_elements()
                                : std::int64_t{grid.blocks()} * gemm.tile.m * gemm.tile.n);
    }
  }

  TmaGemmKernel kernel_;
  LaunchShape launch_shape_;
  Buffer locks_;
  TmaGemmArguments arguments_;
};

}  // namespace

std::unique_ptr<Experiment> make_experiment(const GemmCase& gemm) {
  switch (gemm.kernel) {
    case GemmKernel::Tma:
      return std::make_unique<TmaExperiment>(gemm);
    case GemmKernel::Async:
      return std::make_unique<AsyncExperiment>(gemm);
    case GemmKernel::Cublas:
      break;
  }
  return std::make_unique<CublasExperiment>(gemm.shape);
}

}  // namespace tilesim::gpu
