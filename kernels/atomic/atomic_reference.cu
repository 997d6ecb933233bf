// Checks atomics exactly. The inputs are small integers, so no order of them rounds.

#include "kernels/atomic/atomic_kernels.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/elements.cuh"
#include "kernels/runtime/launch.hpp"
#include "kernels/runtime/worst_error.cuh"

namespace tilesim::gpu {
namespace {

__device__ double combine(AtomicOp op, double old, double value) {
  switch (op) {
    case AtomicOp::Add:
      return old + value;
    case AtomicOp::Max:
      return fmax(old, value);
    case AtomicOp::Min:
      return fmin(old, value);
    case AtomicOp::Load:
      return old;
    case AtomicOp::Store:
      break;
  }
  return value;
}

// Any bijection will do that makes it unlikely for different sets of values to have the same sum.
__device__ std::uint64_t fingerprint(double value) {
  std::uint64_t bits = __double_as_longlong(value + 0.0);
  bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93ULL;
  bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93ULL;
  return bits ^ (bits >> 32);
}

__device__ bool element_is_right(const AtomicArguments& arguments, std::int64_t element) {
  const AtomicCase& atomic = arguments.atomic;
  const double initial = read_element(arguments.initial, atomic.dtype, element);
  const double result = read_element(arguments.target, atomic.dtype, element);
  double expected = initial;
  bool was_stored = false;
  bool loads_agree = true;
  // In any order, each value that the element held was written once and, but for the last, returned
  // once. So the two sets of values must cancel.
  std::uint64_t balance = fingerprint(initial) - fingerprint(result);
  for (std::int64_t layer = 0; layer < atomic.k; ++layer) {
    const std::int64_t index = layer * atomic.m * atomic.n + element;
    const double value = read_element(arguments.source, atomic.dtype, index);
    expected = combine(atomic.op, expected, value);
    was_stored = was_stored || value == result;
    if (atomic.writes_previous()) {
      const double previous = read_element(arguments.previous, atomic.dtype, index);
      balance += fingerprint(combine(atomic.op, previous, value)) - fingerprint(previous);
      loads_agree = loads_agree && previous == initial;
    }
  }
  if (atomic.op == AtomicOp::Store) {
    return was_stored;
  }
  if (atomic.op == AtomicOp::Load) {
    return result == initial && loads_agree;
  }
  return result == expected && (!atomic.return_previous || balance == 0);
}

__global__ void compare_atomics(const __grid_constant__ AtomicArguments arguments, float* worst) {
  const std::int64_t elements = std::int64_t{arguments.atomic.m} * arguments.atomic.n;
  bool right = true;
  for (std::int64_t element = grid_thread(); element < elements; element += grid_threads()) {
    right = right && element_is_right(arguments, element);
  }
  keep_worst(worst, right ? 0 : 1);
}

}  // namespace

double atomic_error(const AtomicArguments& arguments) {
  const Buffer worst(sizeof(float));
  launch(compare_atomics, {.blocks = 1024, .threads = 256}, arguments, worst.data<float>());
  return worst.read<float>().front();
}

}  // namespace tilesim::gpu
