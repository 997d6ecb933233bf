#include "kernels/cases/limits.hpp"
#include "kernels/cases/read_case.hpp"

namespace tilesim::gpu {
namespace {

// TMA's limit on either side of a box.
constexpr int kLargestTileSide = 256;
// Up to here, the sums that the check uses stay exact in f16.
constexpr int kLargestDepth = 16384;

int resolve(Row& row, std::string_view key, int most, int absent) {
  const int value = row.optional_integer(key, 1, most).value_or(absent);
  row.set(key, value);
  return value;
}

void read_instruction(const Row& row, AtomicCase& atomic) {
  atomic.op = row.choice("atomic",
                         {{"add", AtomicOp::Add},
                          {"max", AtomicOp::Max},
                          {"min", AtomicOp::Min},
                          {"load", AtomicOp::Load},
                          {"store", AtomicOp::Store}},
                         AtomicOp::Add);
  atomic.order = row.choice("order",
                            {{"relaxed", MemoryOrder::Relaxed},
                             {"acquire", MemoryOrder::Acquire},
                             {"release", MemoryOrder::Release},
                             {"acq_rel", MemoryOrder::AcquireRelease}},
                            MemoryOrder::Relaxed);
  atomic.whole_tile = row.text("atomic_width") == "tile";
  if (!atomic.whole_tile) {
    atomic.width = row.optional_integer("atomic_width", 1, 16 / bytes_of(atomic.dtype)).value_or(1);
  }
  atomic.return_previous = row.flag("return_previous");
}

void check_whole_tile(const Row& row, const AtomicCase& atomic, const DeviceFacts& device) {
  require_hopper(device, "a whole-tile atomic", "Use an atomic_width of 1.");
  if (atomic.op == AtomicOp::Load || atomic.op == AtomicOp::Store) {
    row.refuse("atomic", "A whole tile takes add, max or min.");
  }
  if (atomic.op != AtomicOp::Add && atomic.dtype == Dtype::F32) {
    row.refuse("dtype", "The max or min of a whole tile takes f16 or i32.");
  }
  if (atomic.order != MemoryOrder::Relaxed) {
    row.refuse("order", "A whole tile is always relaxed.");
  }
  if (atomic.return_previous) {
    row.refuse("return_previous", "A whole tile returns nothing. Use an atomic_width of 1.");
  }
}

void check_by_element(const Row& row, const AtomicCase& atomic, const DeviceFacts& device) {
  if (atomic.width > 1 && (atomic.op != AtomicOp::Add || atomic.dtype == Dtype::I32)) {
    row.refuse("atomic_width", "Only an add of f16 or f32 takes several elements at once.");
  }
  if ((atomic.width & (atomic.width - 1)) != 0) {
    row.refuse("atomic_width", "Use a power of two, or tile.");
  }
  if (atomic.width * bytes_of(atomic.dtype) > 4) {
    require_hopper(device, "an atomic of more than 4 B", "Use a smaller atomic_width.");
  }
  if (atomic.op != AtomicOp::Add && atomic.dtype == Dtype::F16) {
    row.refuse("dtype", "One element at a time, this atomic takes f32 or i32.");
  }
  const bool relaxed = atomic.order == MemoryOrder::Relaxed;
  if (atomic.op == AtomicOp::Load && !relaxed && atomic.order != MemoryOrder::Acquire) {
    row.refuse("order", "A load is relaxed or acquire.");
  }
  if (atomic.op == AtomicOp::Store && !relaxed && atomic.order != MemoryOrder::Release) {
    row.refuse("order", "A store is relaxed or release.");
  }
  if (atomic.op == AtomicOp::Store && atomic.return_previous) {
    row.refuse("return_previous", "A store returns nothing. Leave it empty.");
  }
}

}  // namespace

AtomicCase read_atomic_case(Row& row, const DeviceFacts& device) {
  AtomicCase atomic{
      .m = row.integer("m", 1, kLargestDimension),
      .n = row.integer("n", 1, kLargestDimension),
      .k = row.integer("k", 1, kLargestDepth),
      .dtype = row.choice("dtype", {{"f16", Dtype::F16}, {"f32", Dtype::F32}, {"i32", Dtype::I32}},
                          Dtype::F16),
      .tile_m = resolve(row, "tile_m", kLargestTileSide, 32),
      .tile_n = resolve(row, "tile_n", kLargestTileSide, 32),
      .warps = resolve(row, "warps", 32, 1)};
  row.forbid({"out_dtype"}, "cuda_atomic keeps one type throughout.",
             row.text("dtype").empty() ? "f16" : row.text("dtype"));
  row.forbid({"batch"}, "cuda_atomic folds one tensor.", "1");
  require_aligned_rows(row, "n", atomic.n, atomic.dtype);
  require_aligned_rows(row, "tile_n", atomic.tile_n, atomic.dtype);
  read_instruction(row, atomic);
  if (atomic.whole_tile) {
    check_whole_tile(row, atomic, device);
  } else {
    check_by_element(row, atomic, device);
  }
  if (atomic.tile_bytes() > device.smem_per_block) {
    throw Refusal("the tile needs " + std::to_string(atomic.tile_bytes()) +
                  " B of shared memory; " + device.name + " has " +
                  std::to_string(device.smem_per_block) + ". Use a smaller tile.");
  }
  const int layers = 1 + atomic.k * (atomic.writes_previous() ? 2 : 1);
  require_memory(device, 1.0 * layers * atomic.m * atomic.n * bytes_of(atomic.dtype));
  require_grid(1.0 * atomic.k * ceil_div(atomic.m, atomic.tile_m) *
               ceil_div(atomic.n, atomic.tile_n));
  return atomic;
}

}  // namespace tilesim::gpu
