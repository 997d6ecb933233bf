// Rates inside one SM: shared memory, mma.sync, the vector units and block barriers.

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/ptx/mma.cuh"

namespace tilesim::gpu {
namespace {

constexpr int kRounds = 2048;
constexpr int kIndependent = 8;
constexpr int kFullSm = 512;

// Each of these is one instruction, applied to four registers of its own.
using Registers = float[4];

__device__ SmemAddress own_chunk() {
  return smem_address(dynamic_smem()) + 16 * threadIdx.x;
}

struct SmemLoad {
  __device__ static void apply(Registers& r) {
    asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(r[0]), "=f"(r[1]), "=f"(r[2]), "=f"(r[3])
                 : "r"(own_chunk()));
  }
};

struct SmemStore {
  __device__ static void apply(Registers& r) {
    asm volatile("st.volatile.shared.v4.f32 [%4], {%0, %1, %2, %3};" ::"f"(r[0]), "f"(r[1]),
                 "f"(r[2]), "f"(r[3]), "r"(own_chunk()));
  }
};

struct Exp2 {
  __device__ static void apply(Registers& r) { r[0] = fast_exp2(r[0]); }
};

struct Fma {
  __device__ static void apply(Registers& r) { r[0] = fmaf(r[0], r[0], 0.25F); }
};

struct PackPair {
  __device__ static void apply(Registers& r) { r[0] = __uint_as_float(pack<F16>(r[0], r[1])); }
};

struct Shuffle {
  __device__ static void apply(Registers& r) { r[0] = __shfl_xor_sync(kAllLanes, r[0], 1); }
};

struct BlockBarrier {
  __device__ static void apply(Registers& /*unused*/) { __syncthreads(); }
};

struct MmaF16 {
  static constexpr char kName[] = "m16n8k16.row.col.f32.f16.f16.f32";
};
struct MmaTf32 {
  static constexpr char kName[] = "m16n8k8.row.col.f32.tf32.tf32.f32";
};
struct MmaI8 {
  static constexpr char kName[] = "m16n8k32.row.col.s32.s8.s8.s32";
};

template <class Shape>
struct Mma {
  __device__ static void apply(Registers& r) {
    auto* bits = reinterpret_cast<unsigned*>(r);
    asm volatile(
        "mma.sync.aligned.%5 {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
        : "+r"(bits[0]), "+r"(bits[1]), "+r"(bits[2]), "+r"(bits[3])
        : "r"(threadIdx.x), "C"(Shape::kName));
  }
};

struct MmaF16HalfDepth {
  __device__ static void apply(Registers& r) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %4}, {%4}, {%0, %1, %2, %3};"
        : "+f"(r[0]), "+f"(r[1]), "+f"(r[2]), "+f"(r[3])
        : "r"(threadIdx.x));
  }
};

template <class Instruction, int Chains>
__global__ void __launch_bounds__(kFullSm) repeat(Lap* laps, float seed) {
  Registers chains[Chains];
  for (int chain = 0; chain < Chains; ++chain) {
    for (int index = 0; index < 4; ++index) {
      chains[chain][index] = seed * static_cast<float>(threadIdx.x + 4 * chain + index);
    }
  }
  const Stopwatch stopwatch;
#pragma unroll 16
  for (int round = 0; round < kRounds; ++round) {
#pragma unroll
    for (Registers& registers : chains) {
      Instruction::apply(registers);
    }
  }
  float residue = 0;
  for (const Registers& registers : chains) {
    residue += registers[0] + registers[1] + registers[2] + registers[3];
  }
  stopwatch.stop(laps, __float_as_uint(residue));
}

template <class Instruction, int Chains>
double cycles_per_round(int threads) {
  const LaunchShape shape{.threads = threads, .smem_bytes = 16 * threads};
  return time_warm(repeat<Instruction, Chains>, shape, 1e-3F).mean_cycles() / kRounds;
}

template <class Instruction>
double threads_per_cycle(int threads = kFullSm) {
  return threads * kIndependent / cycles_per_round<Instruction, kIndependent>(threads);
}

template <class Instruction>
double latency(int threads = kWarpSize) {
  return cycles_per_round<Instruction, 1>(threads);
}

template <class Instruction>
void report_mma(Bench& bench, const std::string& name, int depth, int threads = kFullSm) {
  const double flops_per_thread = 2.0 * 16 * 8 * depth / kWarpSize;
  bench.report("mma_sync_rate_" + name, flops_per_thread * threads_per_cycle<Instruction>(threads),
               Unit::FlopPerCycle,
               "Independent mma.sync from " + std::to_string(threads) + " threads of one SM.");
}

}  // namespace

void probe_sm_units(Bench& bench) {
  bench.report("smem_read_bandwidth", 16 * threads_per_cycle<SmemLoad>(), Unit::BytesPerCycle,
               "16 B loads without bank conflicts on one SM.");
  bench.report("smem_write_bandwidth", 16 * threads_per_cycle<SmemStore>(), Unit::BytesPerCycle,
               "16 B stores without bank conflicts on one SM.");

  report_mma<Mma<MmaF16>>(bench, "f16_m16n8k16", 16);
  report_mma<Mma<MmaF16>>(bench, "f16_m16n8k16_4_warps", 16, 4 * kWarpSize);
  report_mma<Mma<MmaF16>>(bench, "f16_m16n8k16_1_warp", 16, kWarpSize);
  report_mma<MmaF16HalfDepth>(bench, "f16_m16n8k8", 8);
  report_mma<Mma<MmaTf32>>(bench, "tf32_m16n8k8", 8);
  report_mma<Mma<MmaI8>>(bench, "i8_m16n8k32", 32);
  bench.report("mma_sync_latency", latency<Mma<MmaF16>>(), Unit::Cycles,
               "A chain of dependent f16 m16n8k16.");

  const std::string per_thread = "Independent instructions on one SM, counted by thread.";
  bench.report("exp2_rate", threads_per_cycle<Exp2>(), Unit::OpsPerCycle, per_thread);
  bench.report("fma_rate", threads_per_cycle<Fma>(), Unit::OpsPerCycle, per_thread);
  bench.report("fma_rate_1_warp", threads_per_cycle<Fma>(kWarpSize), Unit::OpsPerCycle, per_thread);
  bench.report("pack_f16x2_rate", threads_per_cycle<PackPair>(), Unit::OpsPerCycle, per_thread);
  bench.report("shuffle_latency", latency<Shuffle>(), Unit::Cycles,
               "A chain of dependent shuffles.");
  for (const int threads : {128, 256}) {
    bench.report("block_barrier_" + std::to_string(threads) + "_threads",
                 latency<BlockBarrier>(threads), Unit::Cycles, "__syncthreads in a loop.");
  }
}

}  // namespace tilesim::gpu
