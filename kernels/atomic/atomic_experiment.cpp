#include "kernels/atomic/atomic_experiment.hpp"

#include "kernels/atomic/atomic_kernels.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/launch.hpp"
#include "kernels/runtime/random.hpp"
#include "kernels/runtime/tensor_map.hpp"

namespace tilesim::gpu {
namespace {

// Sums must stay exact in f16. The other operations need values that seldom repeat.
Buffer random_layers(const AtomicCase& atomic, std::int64_t layers, unsigned seed) {
  return random_integers(atomic.dtype, layers * atomic.m * atomic.n,
                         atomic.op == AtomicOp::Add ? 2 : 2000, seed);
}

class AtomicExperiment final : public Experiment {
 public:
  explicit AtomicExperiment(const AtomicCase& atomic)
      : kernel_(atomic.whole_tile ? tile_atomic_kernel(atomic.op) : element_atomic_kernel(atomic)),
        source_(random_layers(atomic, atomic.k, 1)),
        initial_(random_layers(atomic, 1, 2)),
        target_(initial_.bytes()),
        previous_(atomic.writes_previous() ? source_.bytes() : 0),
        arguments_{.atomic = atomic,
                   .source = source_.data(),
                   .target = target_.data(),
                   .initial = initial_.data(),
                   .previous = previous_.data()} {
    if (atomic.whole_tile) {
      arguments_.target_map =
          make_tensor_map({target_.data(), atomic.dtype, 1, atomic.m, atomic.n},
                          {.rows = atomic.tile_m, .columns = atomic.tile_n, .swizzled = false});
    }
  }

  void poison() override { previous_.poison(); }

  void reset() override {
    check(cudaMemcpyAsync(target_.data(), initial_.data(),
                          static_cast<std::size_t>(target_.bytes()), cudaMemcpyDeviceToDevice),
          "restoring the target");
  }

  void launch() override {
    const AtomicCase& atomic = arguments_.atomic;
    const int tiles = ceil_div(atomic.m, atomic.tile_m) * ceil_div(atomic.n, atomic.tile_n);
    gpu::launch(kernel_,
                {.blocks = tiles * atomic.k,
                 .threads = 32 * atomic.warps,
                 .smem_bytes = atomic.tile_bytes()},
                arguments_);
  }

  double error() override { return atomic_error(arguments_); }
  double tolerance() const override { return 0; }
  std::optional<int> spills() const override { return spilled_words(address_of(kernel_)); }

 private:
  AtomicKernel kernel_;
  Buffer source_;
  Buffer initial_;
  Buffer target_;
  Buffer previous_;
  AtomicArguments arguments_;
};

}  // namespace

std::unique_ptr<Experiment> make_experiment(const AtomicCase& atomic) {
  return std::make_unique<AtomicExperiment>(atomic);
}

}  // namespace tilesim::gpu
