#include "sim/ops/gemm/scaled_mma.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/ops/gemm/gemm_loads.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/kernel_parts.hpp"

namespace tilesim {
namespace {

constexpr std::array kFactorNames{"a", "b"};
// For work whose time is counted elsewhere.
constexpr VectorCost kNoCost{.latency = Cycles(0)};

VectorCost hide(VectorCost cost, VectorCost& hidden) {
  hidden.operations += cost.operations;
  hidden.scratchpad += cost.scratchpad;
  return kNoCost;
}

// An asynchronous MMA takes only its first operand from registers.
bool reads_registers(const PeSpec& pe, const MmaSpec& mma, std::size_t side) {
  return pe.registers && !pe.matrix.dataflow &&
         (mma.method == MmaMethod::Warp || mma.swapped == (side == 1));
}

// What the other warpgroups' unpacking leaves of one warpgroup's waits.
Cycles exposed_wait(const KernelRequest& request, const VectorCost& slice) {
  const PeSpec& pe = request.machine().pe;
  const double others = slice.operations * (1 - 1 / warpgroups(request));
  return std::max(Cycles(0), request.cycles(gemm_style(request.style).costs.slice) -
                                 Cycles(others / pe.vector.rate.per_cycle(pe.clock)));
}

}  // namespace

ScaledMma::ScaledMma(const KernelRequest& request, const GemmProblem& problem,
                     const Program& program, Launch& launch, const MmaSpec& plain, const Loop& loop)
    : plan_(request.workload, request.machine(), request.style),
      loop_(loop),
      sides_{plain.m, plain.n},
      tile_k_(plain.k),
      mma_depth_(plan_.mma_depth(plain.k, loop.unit)),
      broadcast_a_(problem.broadcast_a),
      transposed_{plain.transpose_a, plain.transpose_b} {
  for (const auto& [side, name, id] :
       {std::tuple<std::size_t, const char*, TensorId>{0, "a_scales", problem.a_scales},
        {1, "b_scales", problem.b_scales},
        {1, "b_zeros", problem.b_zeros}}) {
    if (id) {
      const Tensor& tensor = program.tensors[id];
      const Extent box = plan_.factors[side].scales.box(tile_k_, sides_[side], loop.unit);
      const BufferId buffer =
          launch.buffers.add({tensor.name, Space::Scratchpad, tensor.dtype, box, loop.slots});
      CopySpec load = make_copy(program, CopyKind::Load, loop.loads, id, buffer, box);
      load.addressing = request.cycles(request.style.costs.address);
      tables_.push_back({side, name, buffer, launch.copies.add(load)});
    }
  }
  const PeSpec& pe = request.machine().pe;
  const std::optional<Count> slice_k = gemm_style(request.style).matrix.slice_k;
  const bool is_sliced = slice_k && plain.method == MmaMethod::Async && !plan_.scales_products() &&
                         plan_.unpacks_only_b() && reads_registers(pe, plain, 1);
  if (is_sliced) {
    mma_depth_ = std::gcd(*slice_k, tile_k_);
  }
  MmaSpec mma = plain;
  mma.dtype = plan_.dtype;
  mma.k = mma_depth_;
  // A warp's vector instructions stand among its MMAs.
  const bool is_interleaved = mma.method == MmaMethod::Warp && pe.registers &&
                              !gemm_style(request.style).loads.word_an_element;
  loop_.takes_turns = loop.takes_turns || is_interleaved || is_sliced;
  VectorCost hidden;
  declare_unpacking(request, launch, mma, 0, hidden);
  declare_unpacking(request, launch, mma, 1, hidden);
  if (plan_.scales_products()) {
    declare_scaling(launch, mma, hidden);
  }
  if (hidden.operations > 0 || hidden.scratchpad > Bytes(0)) {
    const Count parts = tile_k_ / mma_depth_;
    hidden.operations /= real(parts);
    hidden.scratchpad = Bytes(ceil_div(hidden.scratchpad.count(), parts));
    if (is_sliced) {
      hidden.chain = exposed_wait(request, hidden);
      hidden.latency = Cycles(0);
    }
    if (is_interleaved) {
      mma.beside = hidden;
    } else {
      beside_ = launch.vectors.add({.cost = hidden, .name = "dequantise"});
    }
  }
  mma_ = launch.mmas.add(mma);
}

std::string ScaledMma::entries(const Launch& launch, const Table& table, Count depth) const {
  const Scales& scales = plan_.factors[table.side].scales;
  const Extent box = launch.buffers[table.buffer].extent;
  // A product with a matrix of ones and zeros repeats each entry.
  std::string formula = table.name + "[slot]";
  if (box.rows > 1) {
    formula = fmt::format("((step % {0} + k + rows({1})) // {0} == columns({2})) @ {3}",
                          scales.depth, depth, box.rows, formula);
  }
  if (scales.width > 1) {
    formula = fmt::format("{0} @ (rows({1}) == (column % {2} + columns({3})) // {2})", formula,
                          box.columns, scales.width, sides_[table.side]);
  }
  return "(" + formula + ")";
}

Meaning ScaledMma::meaning_of(const std::array<bool, 2>& sides) const {
  Meaning meaning{.parameters = {"slot", "step", "k", "column"}};
  for (const Table& table : tables_) {
    if (sides[table.side]) {
      meaning.buffers.emplace_back(table.name, table.buffer);
    }
  }
  return meaning;
}

std::vector<Index> ScaledMma::arguments(const Step& step, const Index& k) const {
  return {step.slot, step.k, k, step.place.column};
}

namespace {

// Each warp that needs a fragment unpacks it for itself.
Count warps_sharing(const MmaSpec& mma, std::size_t side) {
  const bool is_first = mma.swapped == (side == 1);
  return is_first ? mma.warp_grid.columns : mma.warp_grid.rows;
}

VectorCost unpacking_cost(const KernelRequest& request, const Buffer& packed,
                          const Buffer& unpacked, double operations_each, Count times) {
  const Count elements = unpacked.extent.area();
  VectorCost cost{.operations = operations_each * real(elements * times),
                  .scratchpad = packed.bytes_of(elements * times)};
  if (unpacked.space == Space::Scratchpad) {
    cost.scratchpad += unpacked.bytes_of(elements);
    cost.stall = request.cycles(request.machine().pe.barrier_latency);
  }
  return cost;
}

}  // namespace

std::string ScaledMma::unpacked_value(const Launch& launch, std::size_t side, Extent tile,
                                      bool is_k_major) const {
  std::string value =
      fmt::format("packed[source, top:top + {}, left:left + {}]", tile.rows, tile.columns);
  for (std::size_t index = tables_.size(); index-- > 0;) {
    const Table& table = tables_[index];
    const bool is_zeros = table.name == "b_zeros";
    if (table.side == side && (is_zeros || plan_.factors[side].point != ScalePoint::Product)) {
      value = fmt::format("({} {} {}{})", value, is_zeros ? '-' : '*',
                          entries(launch, table, tile_k_), is_k_major ? ".T" : "");
    }
  }
  return value;
}

void ScaledMma::declare_unpacking(const KernelRequest& request, Launch& launch, MmaSpec& mma,
                                  std::size_t side, VectorCost& hidden) {
  const Dequantisation::Factor& factor = plan_.factors[side];
  const bool by_unit = factor.point == ScalePoint::MatrixUnit;
  if (!factor.unpacks && !by_unit) {
    return;
  }
  BufferId& operand = side == 0 ? mma.a : mma.b;
  const BufferId packed = operand;
  const bool is_k_major = transposed_[side] == (side == 1);
  const Extent tile = swapped_if(is_k_major, Extent{tile_k_, sides_[side]});
  const bool by_words = gemm_style(request.style).loads.word_an_element;
  VectorCost cost = kNoCost;
  if (by_unit && !loop_.resident[side]) {
    // The unit's exact products of elements and scales stand in the elements' place.
    Buffer& buffer = launch.buffers[packed];
    buffer.bits = bits_of(std::exchange(buffer.dtype, Dtype::F32));
  } else {
    const bool in_registers =
        by_unit || (!by_words && reads_registers(request.machine().pe, mma, side));
    unpacked_slots_[side] = loop_.overlaps ? 2 : 1;
    operand = launch.buffers.add({launch.buffers[packed].name + "_unpacked",
                                  in_registers ? Space::Registers : Space::Scratchpad,
                                  by_unit ? Dtype::F32 : plan_.dtype, tile, unpacked_slots_[side]});
    if (!by_unit) {
      const Count times = in_registers ? warps_sharing(mma, side) : 1;
      cost = unpacking_cost(request, launch.buffers[packed], launch.buffers[operand],
                            factor.operations, times);
      cost = loop_.takes_turns ? hide(cost, hidden) : cost;
    }
  }
  Meaning meaning = meaning_of({side == 0, side == 1});
  meaning.formula = "unpacked[target] = " + unpacked_value(launch, side, tile, is_k_major);
  meaning.buffers.insert(meaning.buffers.end(), {{"packed", packed}, {"unpacked", operand}});
  meaning.parameters.insert(meaning.parameters.end(), {"source", "top", "left", "target"});
  unpack_[side] = launch.vectors.add(
      {.cost = cost,
       .name = fmt::format("{} {}", by_unit ? "scale" : "unpack", kFactorNames[side]),
       .meaning = meaning});
}

void ScaledMma::declare_scaling(Launch& launch, MmaSpec& mma, VectorCost& hidden) {
  const Extent tile{mma.m, mma.n};
  const BufferId sums = mma.target;
  mma.target = launch.buffers.add({"product", Space::Registers, accumulator_of(plan_.dtype), tile});
  const std::array scaled{plan_.factors[0].point == ScalePoint::Product,
                          plan_.factors[1].point == ScalePoint::Product};
  Meaning meaning = meaning_of(scaled);
  meaning.buffers.insert(meaning.buffers.end(), {{"sums", sums}, {"product", mma.target}});
  meaning.parameters.emplace_back("target");
  std::string value = "product";
  for (const Table& table : tables_) {
    if (scaled[table.side] && table.name != "b_zeros") {
      value += fmt::format(" * {}{}", entries(launch, table, 1), table.side == 0 ? ".T" : "");
    }
  }
  const VectorCost cost =
      loop_.takes_turns ? hide({.operations = plan_.scaling(tile, tile_k_, loop_.unit)}, hidden)
                        : VectorCost{.operations = plan_.operations_a_sum * real(tile.area())};
  meaning.formula = "sums[target] = " + value;
  scale_ = launch.vectors.add({.cost = cost, .name = "scale", .meaning = meaning});
  meaning.formula += " + sums[target]";
  launch.vectors.add({.cost = cost, .name = "scale and add", .meaning = meaning});
}

void ScaledMma::load(RoleBuilder& role, const Step& step, const Chosen<Barrier>& barrier) const {
  const TilePlace& place = step.place;
  for (const Table& table : tables_) {
    const Scales& scales = plan_.factors[table.side].scales;
    const bool is_a = table.side == 0;
    const Index& end = is_a ? place.limit.row : place.limit.column;
    role.copy(
        {.spec = table.load,
         .matrix = is_a && broadcast_a_ ? 0 : place.matrix,
         .in_tensor = {step.k / scales.depth, (is_a ? place.row : place.column) / scales.width},
         .slot = step.slot,
         .barrier = barrier,
         .limit = {kNoLimit, scales.width == 1 ? end : (end - 1) / scales.width + 1}});
  }
}

void ScaledMma::multiply(RoleBuilder& role, const Step& step, const MmaCall& plain) const {
  MmaCall call = plain;
  call.spec = mma_;
  for (const auto& [side, slot, at] : {std::tuple{std::size_t{0}, &call.a_slot, &call.in_a},
                                       std::tuple{std::size_t{1}, &call.b_slot, &call.in_b}}) {
    if (unpack_[side]) {
      const int slots = unpacked_slots_[side];
      const Index target = slots == 0 ? *slot : step.number % slots;
      std::vector<Index> numbers = arguments(step, 0);
      numbers.insert(numbers.end(), {*slot, at->row, at->column, target});
      role.vector(unpack_[side], numbers);
      *slot = target;
      *at = {};
    }
  }
  if (!scale_ && mma_depth_ == tile_k_) {
    role.multiply(call);
    role.vector(beside_);
    return;
  }
  const bool is_whole = plain.live_depth.is(kNoLimit);
  role.loop("part", 0, is_whole ? tile_k_ : plain.live_depth, mma_depth_, [&](const Index& k) {
    MmaCall part = call;
    (transposed_[0] ? part.in_a.row : part.in_a.column) =
        (transposed_[0] ? call.in_a.row : call.in_a.column) + k;
    (transposed_[1] ? part.in_b.column : part.in_b.row) =
        (transposed_[1] ? call.in_b.column : call.in_b.row) + k;
    part.live_depth = is_whole ? plain.live_depth : plain.live_depth - k;
    if (!scale_) {
      part.accumulate = plain.accumulate + k > 0;
      role.vector(beside_);
      role.multiply(part);
      role.wait_for_mmas(1);
      return;
    }
    part.accumulate = 0;
    part.target_slot = 0;
    role.multiply(part);
    role.vector(beside_);
    role.wait_for_mmas();
    std::vector<Index> numbers = arguments(step, k);
    numbers.push_back(plain.target_slot);
    role.vector(scale_ + (plain.accumulate + k > 0), numbers);
  });
}

}  // namespace tilesim
