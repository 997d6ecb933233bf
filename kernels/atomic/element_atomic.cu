// cuda_atomic: a block copies its tile to shared memory, then its threads apply it to the target.

#include "kernels/atomic/atomic_tile.cuh"
#include "kernels/ptx/atomic.cuh"

namespace tilesim::gpu {
namespace {

// Each action applies one piece to the target, and may give the previous value.
template <class Form, class Order, bool Returns>
struct Modify {
  using Bits = typename Form::Bits;

  __device__ static Bits apply(Bits* target, Bits value) {
    if constexpr (Returns) {
      return fetch_and_apply<Form, Order>(target, value);
    } else {
      apply_atomic<Form, Order>(target, value);
      return {};
    }
  }
};

// No instruction takes the max or min of f32. Positive floats have the order of their bits, and
// negative ones the reverse order.
template <class IfPositive, class IfNegative>
struct BySign {};

template <class IfPositive, class IfNegative, class Order, bool Returns>
struct Modify<BySign<IfPositive, IfNegative>, Order, Returns> {
  using Bits = std::uint32_t;

  __device__ static Bits apply(Bits* target, Bits value) {
    return value >> 31 == 0 ? Modify<IfPositive, Order, Returns>::apply(target, value)
                            : Modify<IfNegative, Order, Returns>::apply(target, value);
  }
};

// The add of a single f16 compiles to a compare-and-swap loop, which collapses under contention.
// Adding a pair whose other half is -0 changes the same one element.
template <class Order, bool Returns>
struct Modify<AddF16, Order, Returns> {
  using Bits = std::uint16_t;

  __device__ static Bits apply(Bits* target, Bits value) {
    constexpr std::uint32_t kNegativeZero = 0x8000;
    const int half = reinterpret_cast<std::uintptr_t>(target) / sizeof(Bits) % 2;
    const std::uint32_t pair =
        (std::uint32_t{value} << 16 * half) | (kNegativeZero << 16 * (1 - half));
    auto* word = reinterpret_cast<std::uint32_t*>(target - half);
    return Modify<AddF16x2, Order, Returns>::apply(word, pair) >> 16 * half;
  }
};

template <class Order>
struct Load {
  using Bits = std::uint32_t;

  __device__ static Bits apply(Bits* target, Bits /*value*/) { return atomic_load<Order>(target); }
};

template <class Order>
struct Store {
  using Bits = std::uint32_t;

  __device__ static Bits apply(Bits* target, Bits value) {
    atomic_store<Order>(target, value);
    return {};
  }
};

template <class Action, bool KeepsPrevious>
__global__ void __launch_bounds__(1024)
    apply_tile(const __grid_constant__ AtomicArguments arguments) {
  using Bits = typename Action::Bits;
  const AtomicTile tile(arguments.atomic);
  tile.copy_to_smem(arguments.source);
  __syncthreads();
  const auto* values = reinterpret_cast<const Bits*>(dynamic_smem());
  auto* target = static_cast<Bits*>(arguments.target);
  Bits* previous = tile.layer_of(static_cast<Bits*>(arguments.previous));
  tile.for_each<Bits>([&](int in_tile, std::int64_t in_matrix) {
    const Bits old = Action::apply(target + in_matrix, values[in_tile]);
    if (KeepsPrevious) {
      previous[in_matrix] = old;
    }
  });
}

template <class Form, class Order>
AtomicKernel modify_kernel(bool returns) {
  return returns ? apply_tile<Modify<Form, Order, true>, true>
                 : apply_tile<Modify<Form, Order, false>, false>;
}

template <class Form>
AtomicKernel modify_kernel(const AtomicCase& atomic) {
  switch (atomic.order) {
    case MemoryOrder::Relaxed:
      return modify_kernel<Form, Relaxed>(atomic.return_previous);
    case MemoryOrder::Acquire:
      return modify_kernel<Form, Acquire>(atomic.return_previous);
    case MemoryOrder::Release:
      return modify_kernel<Form, Release>(atomic.return_previous);
    case MemoryOrder::AcquireRelease:
      break;
  }
  return modify_kernel<Form, AcquireRelease>(atomic.return_previous);
}

AtomicKernel add_kernel(const AtomicCase& atomic) {
  if (atomic.dtype == Dtype::I32) {
    return modify_kernel<AddI32>(atomic);
  }
  const bool f32 = atomic.dtype == Dtype::F32;
  switch (atomic.width) {
    case 1:
      return f32 ? modify_kernel<AddF32>(atomic) : modify_kernel<AddF16>(atomic);
    case 2:
      return f32 ? modify_kernel<AddF32x2>(atomic) : modify_kernel<AddF16x2>(atomic);
    case 4:
      return f32 ? modify_kernel<AddF32x4>(atomic) : modify_kernel<AddF16x4>(atomic);
    default:
      return modify_kernel<AddF16x8>(atomic);
  }
}

}  // namespace

AtomicKernel element_atomic_kernel(const AtomicCase& atomic) {
  const bool f32 = atomic.dtype == Dtype::F32;
  const bool relaxed = atomic.order == MemoryOrder::Relaxed;
  switch (atomic.op) {
    case AtomicOp::Max:
      return f32 ? modify_kernel<BySign<MaxI32, MinU32>>(atomic) : modify_kernel<MaxI32>(atomic);
    case AtomicOp::Min:
      return f32 ? modify_kernel<BySign<MinI32, MaxU32>>(atomic) : modify_kernel<MinI32>(atomic);
    case AtomicOp::Load:
      return relaxed ? apply_tile<Load<Relaxed>, true> : apply_tile<Load<Acquire>, true>;
    case AtomicOp::Store:
      return relaxed ? apply_tile<Store<Relaxed>, false> : apply_tile<Store<Release>, false>;
    case AtomicOp::Add:
      break;
  }
  return add_kernel(atomic);
}

}  // namespace tilesim::gpu
