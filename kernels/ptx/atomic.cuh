#pragma once

#include <cstdint>

namespace tilesim::gpu {

// Memory orders. Only an instruction that returns a value can acquire.
struct Relaxed {
  static constexpr char kName[] = "relaxed";
  static constexpr bool kAcquires = false;
};
struct Acquire {
  static constexpr char kName[] = "acquire";
  static constexpr bool kAcquires = true;
};
struct Release {
  static constexpr char kName[] = "release";
  static constexpr bool kAcquires = false;
};
struct AcquireRelease {
  static constexpr char kName[] = "acq_rel";
  static constexpr bool kAcquires = true;
};

// An atomic instruction, and the bits that one thread gives it.
#define TILESIM_ATOMIC_FORM(NAME, BITS, OPCODE) \
  struct NAME {                                 \
    using Bits = BITS;                          \
    static constexpr char kName[] = OPCODE;     \
  }

TILESIM_ATOMIC_FORM(AddF32, std::uint32_t, "add.f32");
TILESIM_ATOMIC_FORM(AddF32x2, uint2, "add.v2.f32");
TILESIM_ATOMIC_FORM(AddF32x4, uint4, "add.v4.f32");
TILESIM_ATOMIC_FORM(AddF16, std::uint16_t, "add.noftz.f16");
TILESIM_ATOMIC_FORM(AddF16x2, std::uint32_t, "add.noftz.f16x2");
TILESIM_ATOMIC_FORM(AddF16x4, uint2, "add.noftz.v2.f16x2");
TILESIM_ATOMIC_FORM(AddF16x8, uint4, "add.noftz.v4.f16x2");
TILESIM_ATOMIC_FORM(AddI32, std::uint32_t, "add.s32");
TILESIM_ATOMIC_FORM(MaxI32, std::uint32_t, "max.s32");
TILESIM_ATOMIC_FORM(MinI32, std::uint32_t, "min.s32");
TILESIM_ATOMIC_FORM(MaxU32, std::uint32_t, "max.u32");
TILESIM_ATOMIC_FORM(MinU32, std::uint32_t, "min.u32");

#undef TILESIM_ATOMIC_FORM

// Operands of more than 32 bits came with Hopper. The host never launches them on an older GPU.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
inline constexpr bool kHasVectorAtomics = false;
#else
inline constexpr bool kHasVectorAtomics = true;
#endif

// Returns the previous value.
template <class Form, class Order, class Bits>
__device__ Bits fetch_and_apply(Bits* target, Bits value) {
  Bits old{};
  if constexpr (sizeof(Bits) == 2) {
    asm volatile("atom.%3.gpu.global.%4 %0, [%1], %2;"
                 : "=h"(old)
                 : "l"(target), "h"(value), "C"(Order::kName), "C"(Form::kName)
                 : "memory");
  } else if constexpr (sizeof(Bits) == 4) {
    asm volatile("atom.%3.gpu.global.%4 %0, [%1], %2;"
                 : "=r"(old)
                 : "l"(target), "r"(value), "C"(Order::kName), "C"(Form::kName)
                 : "memory");
  } else if constexpr (!kHasVectorAtomics) {
    __trap();
  } else if constexpr (sizeof(Bits) == 8) {
    asm volatile("atom.%5.gpu.global.%6 {%0, %1}, [%2], {%3, %4};"
                 : "=r"(old.x), "=r"(old.y)
                 : "l"(target), "r"(value.x), "r"(value.y), "C"(Order::kName), "C"(Form::kName)
                 : "memory");
  } else {
    asm volatile("atom.%9.gpu.global.%10 {%0, %1, %2, %3}, [%4], {%5, %6, %7, %8};"
                 : "=r"(old.x), "=r"(old.y), "=r"(old.z), "=r"(old.w)
                 : "l"(target), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w),
                   "C"(Order::kName), "C"(Form::kName)
                 : "memory");
  }
  return old;
}

// Waits for no reply, unless the order acquires.
template <class Form, class Order, class Bits>
__device__ void apply_atomic(Bits* target, Bits value) {
  if constexpr (Order::kAcquires) {
    fetch_and_apply<Form, Order>(target, value);
  } else if constexpr (sizeof(Bits) == 2) {
    asm volatile("red.%2.gpu.global.%3 [%0], %1;" ::"l"(target), "h"(value), "C"(Order::kName),
                 "C"(Form::kName)
                 : "memory");
  } else if constexpr (sizeof(Bits) == 4) {
    asm volatile("red.%2.gpu.global.%3 [%0], %1;" ::"l"(target), "r"(value), "C"(Order::kName),
                 "C"(Form::kName)
                 : "memory");
  } else if constexpr (!kHasVectorAtomics) {
    __trap();
  } else if constexpr (sizeof(Bits) == 8) {
    asm volatile("red.%3.gpu.global.%4 [%0], {%1, %2};" ::"l"(target), "r"(value.x), "r"(value.y),
                 "C"(Order::kName), "C"(Form::kName)
                 : "memory");
  } else {
    asm volatile("red.%5.gpu.global.%6 [%0], {%1, %2, %3, %4};" ::"l"(target), "r"(value.x),
                 "r"(value.y), "r"(value.z), "r"(value.w), "C"(Order::kName), "C"(Form::kName)
                 : "memory");
  }
}

template <class Order>
__device__ std::uint32_t atomic_load(const std::uint32_t* source) {
  std::uint32_t value;
  asm volatile("ld.%2.gpu.global.b32 %0, [%1];"
               : "=r"(value)
               : "l"(source), "C"(Order::kName)
               : "memory");
  return value;
}

template <class Order>
__device__ void atomic_store(std::uint32_t* target, std::uint32_t value) {
  asm volatile("st.%2.gpu.global.b32 [%0], %1;" ::"l"(target), "r"(value), "C"(Order::kName)
               : "memory");
}

}  // namespace tilesim::gpu
