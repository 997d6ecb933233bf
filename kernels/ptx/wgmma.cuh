#pragma once

#include "kernels/ptx/half.cuh"
#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

// The other types that WGMMA multiplies. It reads them only K-major.
struct Tf32 {
  using Sum = float;
  static constexpr Dtype kDtype = Dtype::Tf32;
  static constexpr char kWgmma[] = "k8.f32.tf32.tf32";
};
struct Fp8 {
  using Sum = float;
  static constexpr Dtype kDtype = Dtype::Fp8;
  static constexpr char kWgmma[] = "k32.f32.e4m3.e4m3";
};
struct I8 {
  using Sum = int;
  static constexpr Dtype kDtype = Dtype::I8;
  static constexpr char kWgmma[] = "k32.s32.s8.s8";
};

// In any type, one instruction sums over this much of a row.
inline constexpr int kWgmmaDepthBytes = 32;

// Which index of an operand runs along the 128 B rows of its tile in shared memory.
enum class Major { K, N };

// Describes a tile of 128 B swizzled rows. An N-major tile is panels of 64 columns, `panel_bytes`
// apart.
__device__ inline std::uint64_t smem_operand(SmemAddress tile, int panel_bytes = 16) {
  constexpr std::uint64_t kSwizzle128 = std::uint64_t{1} << 62;
  constexpr std::uint64_t kEightRows = std::uint64_t{1024 / 16} << 32;
  return kSwizzle128 | kEightRows | ((panel_bytes / 16) << 16) | ((tile & 0x3FFFF) / 16);
}

// The address field never carries into the upper word, so a 32-bit sum will do.
__device__ inline std::uint64_t advance_operand(std::uint64_t operand, int bytes) {
  return (operand & 0xFFFFFFFF00000000) | (static_cast<std::uint32_t>(operand) + bytes / 16);
}

// Needed before the first WGMMA, and after any other access to the registers that it uses.
__device__ inline void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The compiler does not know that WGMMA is asynchronous. This keeps uses of the sums on their side
// of a fence or a wait.
template <int Count>
__device__ void pin_registers(float (&sums)[Count]) {
#pragma unroll
  for (int index = 0; index < Count; ++index) {
    asm volatile("" : "+f"(sums[index])::"memory");
  }
}

template <int Count>
__device__ void pin_registers(int (&sums)[Count]) {
#pragma unroll
  for (int index = 0; index < Count; ++index) {
    asm volatile("" : "+r"(sums[index])::"memory");
  }
}

__device__ inline void pin_registers(Fragment& fragment) {
#pragma unroll
  for (std::uint32_t& word : fragment.words) {
    asm volatile("" : "+r"(word)::"memory");
  }
}

// A whole warpgroup gives registers back to its block's pool, or waits to take them from it.
template <int Count>
__device__ void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// sums[64xN] = a b, plus the old sums if `accumulate`. A comes from shared memory or, in 16 bits,
// from registers.
template <int N>
struct Wgmma;

// PTX wants every accumulator spelt out, and the other operands' numbers follow on from theirs.
// clang-format off
#define TILESIM_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define TILESIM_NAMES_32 TILESIM_NAMES_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define TILESIM_NAMES_64 TILESIM_NAMES_32 \
  ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define TILESIM_NAMES_128 TILESIM_NAMES_64 \
  ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47" \
  ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define TILESIM_NAMES_192 TILESIM_NAMES_128 \
  ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define TILESIM_NAMES_256 TILESIM_NAMES_192 \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"

#define TILESIM_SUMS_16(c, s) c((s)[0]), c((s)[1]), c((s)[2]), c((s)[3]), \
                              c((s)[4]), c((s)[5]), c((s)[6]), c((s)[7])
#define TILESIM_SUMS_32(c, s) TILESIM_SUMS_16(c, s), TILESIM_SUMS_16(c, (s) + 8)
#define TILESIM_SUMS_64(c, s) TILESIM_SUMS_32(c, s), TILESIM_SUMS_32(c, (s) + 16)
#define TILESIM_SUMS_128(c, s) TILESIM_SUMS_64(c, s), TILESIM_SUMS_64(c, (s) + 32)
#define TILESIM_SUMS_192(c, s) TILESIM_SUMS_128(c, s), TILESIM_SUMS_64(c, (s) + 64)
#define TILESIM_SUMS_256(c, s) TILESIM_SUMS_128(c, s), TILESIM_SUMS_128(c, (s) + 64)

#define TILESIM_ISSUE(N, TYPE, ADD, CONSTRAINT, FACTORS, OPTIONS, ...)                            \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #ADD ", 0;\n"                               \
               "wgmma.mma_async.sync.aligned.m64n" #N "%" #TYPE                                   \
               " {" TILESIM_NAMES_##N "}, " FACTORS ", add" OPTIONS "; }"                         \
               : TILESIM_SUMS_##N(CONSTRAINT, sums)                                               \
               : "C"(Type::kWgmma), "r"(int{accumulate}), "n"(int{BMajor != Major::K}),           \
                 "l"(b), __VA_ARGS__)

#define TILESIM_WGMMA(N, TYPE, ADD, MAJOR, B, A0, A1, A2, A3)                                     \
  template <>                                                                                     \
  struct Wgmma<N> {                                                                               \
    template <class Type, Major BMajor, Major AMajor = Major::K>                                  \
    __device__ static void issue(typename Type::Sum (&sums)[N / 2], std::uint64_t a,              \
                                 std::uint64_t b, bool accumulate) {                              \
      if constexpr (is_half(Type::kDtype)) {                                                      \
        TILESIM_ISSUE(N, TYPE, ADD, "+f", "%" #A0 ", %" #B, ", 1, 1, %" #A1 ", %" #MAJOR,         \
                      "l"(a), "n"(int{AMajor != Major::K}));                                      \
      } else if constexpr (Type::kDtype == Dtype::I8) {                                           \
        TILESIM_ISSUE(N, TYPE, ADD, "+r", "%" #A0 ", %" #B, "", "l"(a));                          \
      } else {                                                                                    \
        TILESIM_ISSUE(N, TYPE, ADD, "+f", "%" #A0 ", %" #B, ", 1, 1", "l"(a));                    \
      }                                                                                           \
    }                                                                                             \
    template <class Type, Major BMajor>                                                           \
    __device__ static void issue(float (&sums)[N / 2], const Fragment& a, std::uint64_t b,        \
                                 bool accumulate) {                                               \
      TILESIM_ISSUE(N, TYPE, ADD, "+f", "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B,         \
                    ", 1, 1, %" #MAJOR,                                                           \
                    "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]));          \
    }                                                                                             \
  }

TILESIM_WGMMA(16, 8, 9, 10, 11, 12, 13, 14, 15);
TILESIM_WGMMA(32, 16, 17, 18, 19, 20, 21, 22, 23);
TILESIM_WGMMA(64, 32, 33, 34, 35, 36, 37, 38, 39);
TILESIM_WGMMA(128, 64, 65, 66, 67, 68, 69, 70, 71);
TILESIM_WGMMA(192, 96, 97, 98, 99, 100, 101, 102, 103);
TILESIM_WGMMA(256, 128, 129, 130, 131, 132, 133, 134, 135);
// clang-format on

#undef TILESIM_ISSUE
#undef TILESIM_WGMMA

}  // namespace tilesim::gpu
