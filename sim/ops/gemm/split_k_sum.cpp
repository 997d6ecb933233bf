#include "sim/ops/gemm/split_k_sum.hpp"

#include "sim/ops/gemm/gemm_tiles.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/program/schedules.hpp"

namespace tilesim {
namespace {

// A small block, so that even one tile is summed by several PEs.
constexpr Count kBandElements = 2048;
constexpr Count kWarps = 4;
constexpr int kLoadsInFlight = 4;
constexpr Count kRegisters = 96;

}  // namespace

Extent split_k_band(Extent tile) {
  while (tile.rows % 2 == 0 && tile.area() > kBandElements) {
    tile.rows /= 2;
  }
  return tile;
}

TensorId add_split_sums(Program& program, const GemmProblem& problem, Count splits) {
  Tensor sums = program.tensors[problem.c];
  sums.name = "workspace";
  sums.dtype = problem.sum_dtype;
  sums.batch *= splits;
  return program.tensors.add(std::move(sums));
}

void add_split_k_sum(const KernelRequest& request, const GemmProblem& problem, Program& program,
                     TensorId split_sums, Count splits) {
  Launch launch{"split_k_sum"};
  const Extent band = program.tensors[problem.c].granule;
  const Dtype dtype = program.tensors[split_sums].dtype;
  const BufferId sum = launch.buffers.add({"sum", Space::Registers, dtype, band});
  const BufferId parts =
      launch.buffers.add({"parts", Space::Registers, dtype, band, kLoadsInFlight});
  const CopyId load = add_plain_copy(program, launch, CopyKind::Load, split_sums, parts);
  const BarrierId loaded = launch.add_barriers({"part loaded"}, kLoadsInFlight);
  const VectorId clear =
      add_elementwise(launch, {.name = "clear", .meaning = {"x = 0", {{"x", sum}}}}, 1);
  const VectorId add = add_elementwise(
      launch,
      {.name = "add", .meaning = {"x = x + parts[slot]", {{"x", sum}, {"parts", parts}}, {"slot"}}},
      1);
  const TileWriter writer(request, problem, program, launch, sum,
                          {CopyMethod::Plain, Staging::None});
  const GemmTiles bands(problem, band, {1, 1}, {});
  launch.share_out(bands.patches(), problem.work.level());
  launch.footprint = small_footprint(request.machine(), kWarps, kRegisters);

  RoleBuilder role("adder", launch.footprint.warps);
  const Index group = role.let("group", owner_of(bands.patches(), cluster_index()));
  const TilePlace place =
      bands.place(role, group, cluster_index() - share_of(bands.patches(), group).begin);
  const auto fetch = [&](const Index& split) {
    const Index slot = split % kLoadsInFlight;
    role.copy(place.in_split(split, splits).copy(load, loaded + slot, slot));
  };
  role.vector(clear);
  role.loop("split", std::min<Count>(kLoadsInFlight, splits), fetch);
  role.loop("split", splits, [&](const Index& split) {
    const RingPlace ring(split, kLoadsInFlight);
    role.wait(loaded + ring.slot, ring.uses + 1);
    role.vector(add, {ring.slot});
    role.branch(splits > kLoadsInFlight ? split < splits - kLoadsInFlight : 0,
                [&] { fetch(split + kLoadsInFlight); });
  });
  writer.start(role);
  writer.write(role, place);
  launch.roles.push_back(std::move(role).finish());
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
