#include "sim/ops/block/block_mapping.hpp"

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/program/cursor.hpp"
#include "sim/program/mma_cost.hpp"

namespace tilesim {
namespace {

constexpr Count kBlocksSampled = 5;
// Each of them is followed so far. An operation with longer blocks is too large to simulate.
constexpr Count kInstructionsSampled = 1 << 16;

// The levels at which each group has what its blocks need of a tensor.
Level nearest_level(const Tensor& tensor, const Launch& launch) {
  if (!tensor.placement) {
    return Level::Sip;
  }
  const Level holders = std::max(holders_of(*tensor.placement), Level::Sip);
  const bool is_copied = std::ranges::count(*tensor.placement, Sharding::Replicate) > 0;
  return is_copied ? holders : std::min(holders, launch.shared_among);
}

class LaunchEstimate {
 public:
  LaunchEstimate(const Machine& machine, const Supply& supply, const Program& program,
                 const Launch& launch)
      : machine_(machine), supply_(supply), program_(program), launch_(launch) {}

  Shortlist::Option rate() {
    const std::vector<Span<int>> groups = program_.pes.groups(launch_.shared_among);
    Count busiest = 0;
    for (Count group = 0; group < launch_.shares.groups(); ++group) {
      const Count blocks = launch_.shares.of(group).size();
      busy_pes_ += std::min<Count>(blocks, groups[static_cast<std::size_t>(group)].size());
      // Under a causal mask, later blocks have more to do.
      busiest = blocks >= launch_.shares.of(busiest).size() ? group : busiest;
    }
    const Span<Count> blocks = launch_.shares.of(busiest);
    const Count samples = std::min(blocks.size(), kBlocksSampled);
    const LaunchCode code(program_, launch_, false);
    for (Count sample = 0; sample < samples; ++sample) {
      const Count block = blocks.begin + (2 * sample + 1) * blocks.size() / (2 * samples);
      add_block(Cursor(code, 0, {block}), real(blocks.size()) / real(samples));
    }
    const Footprint& footprint = launch_.footprint;
    const Count resident = resident_blocks(machine_.pe, footprint.scratchpad, footprint.warps);
    return {supply_.launch_delay(program_.pes.size() - 1) +
                span_.on(groups[static_cast<std::size_t>(busiest)].size(),
                         std::max<Count>(resident, 1)),
            events_ * real(launch_.blocks()) / real(samples)};
  }

 private:
  void add_block(Cursor cursor, double blocks) {
    const PeSpec& pe = machine_.pe;
    Cycles matrix{};
    Cycles vector{};
    // Loads that run ahead, and the other copies.
    Cycles hidden{};
    Cycles exposed{};
    Cycles latency{};
    for (Count seen = 0; seen < kInstructionsSampled; ++seen, ++events_) {
      const Instruction* instruction = cursor.next();
      if (instruction == nullptr) {
        break;
      }
      if (const auto* mma = std::get_if<Mma>(instruction)) {
        const MmaSpec& spec = launch_.mmas[mma->spec];
        const MmaDemand demand =
            mma_demand(machine_, spec, {bits_of(spec.dtype), bits_of(spec.dtype)});
        matrix += demand.held() + demand.tail;
      } else if (const auto* work = std::get_if<Vector>(instruction)) {
        const VectorCost& cost = launch_.vectors[work->spec].cost;
        vector += cost.stall + pe.vector.latency.cycles(pe.clock) +
                  Cycles(std::max(
                      {cost.operations / pe.vector.rate.per_cycle(pe.clock),
                       cost.special_operations / pe.vector.special_rate.per_cycle(pe.clock),
                       cost.scratchpad.real() / pe.scratchpad.bandwidth.per_cycle(pe.clock)}));
      } else if (const auto* copy = std::get_if<Copy>(instruction)) {
        const CopySpec& spec = launch_.copies[copy->spec];
        const Tensor& tensor = program_.tensors[spec.tensor];
        const double bytes = tensor.bytes_of(clipped(*copy, spec, tensor).area()).real();
        const Supply::Feed feed =
            supply_.feed(nearest_level(tensor, launch_), busy_pes_, tensor.home);
        (launch_.buffers[spec.buffer].slots > 1 ? hidden : exposed) +=
            supply_.interval(feed, bytes);
        latency = std::max(latency, feed.latency);
        events_ += bytes / pe.dma.chunk.real();
      }
    }
    span_.add(blocks,
              machine_.launch.block_latency.cycles(pe.clock) + latency + exposed +
                  std::max(hidden, matrix + vector),
              std::max({matrix, vector, hidden + exposed}));
  }

  const Machine& machine_;
  const Supply& supply_;
  const Program& program_;
  const Launch& launch_;
  Count busy_pes_ = 0;
  Makespan span_;
  double events_ = 0;
};

Shortlist::Option rate_blocks(const TilingRequest& request, const Supply& supply, Tiling tiling) {
  Shortlist::Option whole{.tiling = std::move(tiling)};
  try {
    const Program program =
        build_program({request.topology, request.workload, request.style, whole.tiling});
    for (const Launch& launch : program.launches) {
      const Shortlist::Option part =
          LaunchEstimate(request.topology.machine, supply, program, launch).rate();
      whole.time += part.time;
      whole.events += part.events;
    }
  } catch (const Refusal&) {
    whole.time = Cycles(HUGE_VAL);
  }
  return whole;
}

}  // namespace

Placement shared_input_beside(const Placement& work, const PeSet& pes, const Machine& machine,
                              Count matrices, Bytes bytes) {
  Placement input = work;
  bool in_step = true;
  for (std::size_t level = 0; level < input.size(); ++level) {
    const Count parts = pes.counts(0)[level];
    if (work[level] == Sharding::BatchWise && in_step && matrices % parts == 0) {
      matrices /= parts;
      bytes = Bytes(bytes.count() / parts);
      continue;
    }
    in_step = in_step && work[level] != Sharding::BatchWise;
    const bool is_open = level == 0 || input[level - 1] != Sharding::Interleaved;
    const bool copies =
        work[level] != Sharding::Interleaved && bytes * 2 <= machine.memory.capacity;
    input[level] = is_open && copies ? Sharding::Replicate : Sharding::Interleaved;
  }
  return input;
}

std::vector<Count> doublings(Count least, Count length, Count most) {
  std::vector<Count> sizes{least};
  while (sizes.back() < length && sizes.back() * 2 <= most) {
    sizes.push_back(sizes.back() * 2);
  }
  return sizes;
}

std::vector<Tiling> map_blocks(const TilingRequest& request, Breadth breadth,
                               const BlockChoices& choices) {
  using enum Sharding;
  const Tiling& given = request.workload.tiling;
  const auto& placed = given.own<SequencePlacement>();
  const std::vector<Tiling> tilings = takes_tiles_from_machine(request)
                                          ? merged_tilings(request, given, choices.tilings)
                                          : listed_tilings(request);
  Shortlist shortlist(request, breadth);
  const auto visit = [&](Tiling layout, const Supply& supply, const std::optional<Placement>& cut) {
    // Building is slow, so of fewer PEs only a single cube's are tried.
    const auto is_offered = [&](Sharding one) { return std::ranges::count(choices.cuts, one) > 0; };
    if (layout.pes_per_cube != given.pes_per_cube ||
        (layout.cubes_per_sip != given.cubes_per_sip && layout.cubes_per_sip != 1) ||
        (cut && !std::ranges::all_of(*cut, is_offered))) {
      return;
    }
    if (cut) {
      const SequencePlacement best = choices.placement(placed.o.value_or(*cut), supply.pes());
      layout.own<SequencePlacement>() = {placed.q ? placed.q : best.q,
                                         placed.kv ? placed.kv : best.kv, best.o};
    }
    if (!shortlist.is_new(layout)) {
      return;
    }
    std::vector<Shortlist::Option> options;
    options.reserve(tilings.size());
    for (const Tiling& tiling : tilings) {
      options.push_back(rate_blocks(request, supply, mapped_like(tiling, layout)));
    }
    keep_quickest(options, shortlist.per_layout());
    shortlist.add(std::move(options));
  };
  shortlist.for_each_layout({BatchWise, RowWise, ColumnWise, Interleaved}, visit);
  return std::move(shortlist).tilings();
}

}  // namespace tilesim
