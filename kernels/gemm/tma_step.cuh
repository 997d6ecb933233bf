#pragma once

#include "kernels/gemm/tma_layout.cuh"
#include "kernels/ptx/swizzle.cuh"
#include "kernels/ptx/widen.cuh"

// What a warpgroup does with one full stage.
namespace tilesim::gpu {

// Where a step's `depth`-th byte along k lies, in a K-major tile of so many rows.
constexpr int k_major_offset(int rows, int depth) {
  return depth / kPanelRowBytes * rows * kPanelRowBytes + depth % kPanelRowBytes;
}

// Issues the step's MMAs as one group.
template <class Config>
__device__ void multiply(typename Config::Sums& sums, TmaSmem<Config> smem, int slot, int warp,
                         bool accumulate) {
  using Mma = Wgmma<Config::kColumns>;
  using Type = typename Config::Type;
  constexpr bool kKMajor = Config::kBMajor == Major::K;
  // From one row of the product to the next, counted in whole bands.
  constexpr int kPitch =
      Config::kSwapped && !kKMajor ? Config::kBPanelBytes / kBandRows : kPanelRowBytes;
  const int own_rows = Config::first_row_of_group(warp) * kPitch;
  const std::uint64_t a = smem_operand(smem.a(slot) + (Config::kSwapped ? 0 : own_rows));
  const SmemAddress b_tile = smem.b(slot) + (Config::kSwapped ? own_rows : 0);
  const std::uint64_t b =
      kKMajor ? smem_operand(b_tile) : smem_operand(b_tile, Config::kBPanelBytes);
  wgmma_fence();
#pragma unroll
  for (int depth = 0; depth < Config::kAPanels * kPanelRowBytes; depth += kWgmmaDepthBytes) {
    const int in_a = k_major_offset(Config::kM, depth);
    const int in_b =
        kKMajor ? k_major_offset(Config::kN, depth) : depth / kHalfBytes * kPanelRowBytes;
#pragma unroll
    for (int band = 0; band < Config::kBands; ++band) {
      const int rows = band * kBandRows * kPitch;
      const bool adds = accumulate || depth > 0;
      if constexpr (Config::kSwapped) {
        Mma::template issue<Type, Major::K, Config::kBMajor>(
            sums[band], advance_operand(b, in_b + rows), advance_operand(a, in_a), adds);
      } else {
        Mma::template issue<Type, Config::kBMajor>(sums[band], advance_operand(a, in_a + rows),
                                                   advance_operand(b, in_b), adds);
      }
    }
  }
  wgmma_commit();
}

// Waits for the step's product, frees the stage, and adds the product to the sums with its scales.
// `b_scale` says which one in B's box is this tile's.
template <class Config, class Release>
__device__ void multiply_and_scale(typename Config::Sums& sums, TmaSmem<Config> smem, int slot,
                                   int warp, int b_scale, const Release& release) {
  typename Config::Sums product;
  multiply<Config>(product, smem, slot, warp, false);
  const float* of_a = &in_smem<float>(smem.table(slot, 0)) + Config::first_row_of(warp);
  const float of_b = (&in_smem<float>(smem.table(slot, 1)))[b_scale];
  float scales[Config::kBands][2];
#pragma unroll
  for (int band = 0; band < Config::kBands; ++band) {
    for (int half = 0; half < 2; ++half) {
      scales[band][half] = of_a[band * kBandRows + 8 * half + lane_index() / 4] * of_b;
    }
    pin_registers(scales[band]);
  }
  wgmma_wait<0>();
  __syncwarp();
  release(slot);
#pragma unroll
  for (int band = 0; band < Config::kBands; ++band) {
    pin_registers(product[band]);
#pragma unroll
    for (int index = 0; index < Config::kColumns / 2; ++index) {
      sums[band][index] += scales[band][index / 2 % 2] * product[band][index];
    }
  }
}

// The loop is compiled for groups of up to this size, and takes a longer one as several.
inline constexpr int kLongestGroup = 128;

// A warp's 16 columns of 4-bit weights, as they lie in one stage. Their scales are read anew for
// every `Group` of k.
template <class Config, int Group>
class PackedWeights {
 public:
  // What one ldmatrix brings.
  static constexpr int kDepth = 2 * kWeightsPerChunk;
  using Fragments = Fragment[kDepth / 16];

  __device__ PackedWeights(const GemmShape& shape, TmaSmem<Config> smem, int slot, int warp)
      : tile_{smem.b(slot) + Config::first_row_of(warp) * Config::kBRowBytes},
        column_(Config::first_row_of(warp) + lane_index() / 4),
        scales_(&in_smem<std::uint16_t>(smem.table(slot, 0)) + column_),
        // Without zero points, whatever is read in their place is masked.
        zeros_(&in_smem<std::uint8_t>(smem.table(slot, shape.zero_points)) + column_ / 2),
        zero_mask_(shape.zero_points ? 0xF : 0),
        scale_k_(shape.scale_k) {}

  // Each band must be asked for in the order of k.
  __device__ void unpack(Fragments& fragments, int band, int k) {
    const Fragment packed = tile_.load_a(band * kBandRows, k / 4);
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const int chunk = word / 2;
      const int half = word % 2;
      auto& group = groups_[band][half];
      if (const int first = k + chunk * kWeightsPerChunk; first % Group == 0) {
        const int row = Group < kLongestGroup ? first / Group : first >= scale_k_;
        const int column = band * kBandRows + 8 * half;
        const unsigned zeros = zeros_[row * (Config::kN / 2) + column / 2] >> (column_ % 2 * 4);
        group = {scales_[row * Config::kN + column],
                 merge_bits(zeros, zero_mask_, kSymmetricZero & ~zero_mask_)};
      }
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        fragments[2 * chunk + pair / 2].words[pair % 2 * 2 + half] =
            group.pair(packed.words[word], pair);
      }
    }
  }

 private:
  static_assert(Config::kBPanels == 1 && Config::kK <= 2 * kLongestGroup);

  SwizzledTile<Config::kBRowBytes> tile_;
  unsigned column_;
  const std::uint16_t* scales_;
  const std::uint8_t* zeros_;
  unsigned zero_mask_;
  int scale_k_;
  WeightGroup<typename Config::Type> groups_[Config::kBands][2];
};

// Unpacks 64 of k into registers while the MMAs of the 64 before run, and leaves the last running.
template <class Config, int Group>
__device__ void unpack_and_multiply(typename Config::Sums& sums, const GemmShape& shape,
                                    TmaSmem<Config> smem, int slot, int warp, bool accumulate) {
  using Weights = PackedWeights<Config, Group>;
  Weights weights(shape, smem, slot, warp);
  const std::uint64_t a = smem_operand(smem.a(slot));
#pragma unroll
  for (int k = 0; k < Config::kK; k += Weights::kDepth) {
#pragma unroll
    for (int band = 0; band < Config::kBands; ++band) {
      typename Weights::Fragments fragments;
      weights.unpack(fragments, band, k);
      for (Fragment& fragment : fragments) {
        pin_registers(fragment);
      }
      wgmma_fence();
#pragma unroll
      for (int within = 0; within < Weights::kDepth; within += 16) {
        Wgmma<Config::kM>::template issue<typename Config::Type, Major::K>(
            sums[band], fragments[within / 16],
            advance_operand(a, k_major_offset(Config::kM, (k + within) * kHalfBytes)),
            accumulate || k + within > 0);
      }
      wgmma_commit();
      wgmma_wait<1>();
    }
  }
}

}  // namespace tilesim::gpu
