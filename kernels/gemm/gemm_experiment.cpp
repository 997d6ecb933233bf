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

class GemmExperiment : public Experiment {
 public:
  explicit GemmExperiment(const GemmShape& shape)
      : shape_(shape),
        a_(random_normal(shape.dtype, std::int64_t{shape.a_matrices()} * shape.m * shape.k, 1)),
        b_(random_normal(shape.dtype, std::int64_t{shape.batch} * shape.k * shape.n, 2)),
        c_(shape.c_elements() * kHalfBytes) {}

  void poison() override {
    c_.poison();
    partials_.poison();
  }

  double error() override { return gemm_error(tensors()); }

  // Each part that is added in 16 bits is rounded again. Tensor cores truncate as they accumulate,
  // which grows with k.
  double tolerance() const override {
    return unit_roundoff(shape_.dtype) * (2 + 3 * std::sqrt(rounded_parts() - 1)) +
           shape_.k * 0x1p-25;
  }

 protected:
  virtual int rounded_parts() const { return 1; }

  GemmTensors tensors() const { return {shape_, a_.data(), b_.data(), c_.data()}; }

  float* allocate_partials(std::int64_t elements) {
    partials_ = Buffer(elements * std::int64_t{sizeof(float)});
    return partials_.data<float>();
  }

 private:
  GemmShape shape_;
  Buffer a_;
  Buffer b_;
  Buffer c_;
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
  using GemmExperiment::GemmExperiment;

  void launch() override { launch_cublas_gemm(tensors()); }
  std::optional<int> spills() const override { return std::nullopt; }

 private:
  // cuBLAS may split k and add the parts in 16 bits.
  int rounded_parts() const override { return 8; }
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

class TmaExperiment final : public GemmExperiment {
 public:
  explicit TmaExperiment(const GemmCase& gemm)
      : GemmExperiment(gemm.shape),
        kernel_(tma_gemm_kernel(gemm.shape, gemm.tile)),
        launch_shape_{.threads = 32 * (gemm.tile.warps + 1),
                      .smem_bytes = tma_smem_bytes(gemm.tile, gemm.stages),
                      .cluster = gemm.cluster_m * gemm.cluster_n},
        arguments_{.shape = gemm.shape,
                   .grid = plan_grid(gemm, address_of(kernel_), launch_shape_),
                   .stages = gemm.stages,
                   .schedule = gemm.schedule,
                   .fixup = gemm.fixup} {
    describe_tensors(gemm);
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
    arguments_.a = make_tensor_map({a, shape.dtype, shape.a_matrices(), shape.m, shape.k},
                                   {gemm.tile.m / gemm.cluster_n, kPanelColumns});
    arguments_.b = shape.transpose_b
                       ? make_tensor_map({b, shape.dtype, shape.batch, shape.n, shape.k},
                                         {gemm.tile.n / gemm.cluster_m, kPanelColumns})
                       : make_tensor_map({b, shape.dtype, shape.batch, shape.k, shape.n},
                                         {gemm.tile.k / gemm.cluster_m, kPanelColumns});
    arguments_.c = make_tensor_map({c, shape.dtype, shape.batch, shape.m, shape.n},
                                   {kWarpRows, kPanelColumns});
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
