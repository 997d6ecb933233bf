#include "sim/engine/pe/costs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/program/tensor_memory.hpp"

namespace tilesim {
namespace {

// What one thread gets from one load of fragments (`ldmatrix.x4`).
constexpr double kFragmentBytes = 16;
// A TMA box is at most as wide as its swizzle, and has at most 256 rows.
constexpr Count kBoxRowBytes = 128;
constexpr Count kBoxRows = 256;
// The box that loaded latencies are stated for.
constexpr double kQueuedBoxBytes = 16384;
// The lines of the box that `memory.latency` is stated for.
constexpr double kProbedLines = 32;

class CostModel {
 public:
  CostModel(const Machine& machine, const Program& program, const Launch& launch)
      : machine_(machine), pe_(machine.pe), program_(program), launch_(launch) {}

  Cycles cycles(Delay delay) const { return delay.cycles(pe_.clock); }

  MmaCost mma(const MmaSpec& spec, Accumulation from) const {
    const MmaDemand demand =
        mma_demand(machine_, spec, {bits_in_scratchpad(spec.a), bits_in_scratchpad(spec.b)}, from);
    MmaCost cost{.work = {.matrix = demand.matrix,
                          .scratchpad = demand.scratchpad,
                          .alone = demand.alone,
                          .tail = demand.tail},
                 .flops = demand.flops()};
    if (spec.method == MmaMethod::Warp) {
      issue_by_warps(spec, demand, cost);
    } else if (pe_.matrix.dataflow) {
      // One command starts the arrays on a whole tile.
      cost.timing = MmaTiming::Async;
      cost.queued = demand.alone * pe_.matrix.queue_depth;
      cost.issue = cycles(pe_.dma.thread_issue);
    } else {
      issue_asynchronously(spec, demand, cost);
    }
    return cost;
  }

  VectorOpCost vector(const VectorSpec& spec) const {
    const VectorCost& cost = spec.cost;
    constexpr std::array kStates{PeState::Vector, PeState::Epilogue, PeState::Overhead};
    VectorOpCost result{.instructions = cost.operations / real(pe_.warp_size),
                        .stall = cost.stall,
                        .state = kStates[static_cast<std::size_t>(spec.activity)],
                        .uses_units = cost.operations > 0 || cost.scratchpad > Bytes(0)};
    result.work.vector = vector_time(cost.operations);
    result.work.special = special_time(cost.special_operations);
    result.work.scratchpad = scratchpad_time(cost.scratchpad.real());
    result.work.matrix = pe_.matrix.shares_vector_slot
                             ? std::max(result.work.vector, result.work.special)
                             : Cycles(0);
    result.work.chain = cost.chain;
    result.work.tail = cost.latency.value_or(cycles(pe_.vector.latency)) + cost.stall;
    return result;
  }

  CopyCost copy(const CopySpec& spec) const {
    const DmaSpec& dma = pe_.dma;
    const Tensor& tensor = program_.tensors[spec.tensor];
    const bool is_load = spec.kind == CopyKind::Load;
    const bool by_engine = spec.method == CopyMethod::Tma;
    const bool in_scratchpad = launch_.buffers[spec.buffer].space == Space::Scratchpad;
    const Bandwidth load_port =
        by_engine ? dma.bandwidth : dma.thread_bandwidth.value_or(dma.bandwidth);
    const double port_rate =
        (is_load ? load_port : dma.write_bandwidth.value_or(dma.bandwidth)).per_cycle(pe_.clock);
    const Count row_bytes = tensor.bytes_of(spec.box.columns).count();

    CopyCost cost{.spec = &spec, .tensor = &tensor, .element = tensor.element()};
    cost.segment = std::min(is_load ? dma.request : Bytes(1), spec.segment.value_or(dma.request));
    if (!by_engine) {
      cost.segment = std::min(cost.segment, spec.access * (pe_.warp_size * spec.passes));
    }
    cost.request = Cycles((is_load ? dma.request.real() : 1) * spec.passes / port_rate);
    cost.padding = std::min(cost.segment, Bytes(row_bytes));
    if (is_load && dma.request_interval) {
      cost.request =
          std::max(cycles(*dma.request_interval), Cycles(cost.padding.real() / port_rate)) *
          spec.passes;
    }
    cost.vector = vector_time(spec.instructions * real(pe_.warp_size));
    cost.in_flight = dma.in_flight;
    cost.element_in_flight = cost.element;
    if (spec.kind == CopyKind::Atomic) {
      cost.updates = update_pattern(machine_, spec, tensor);
      cost.request = Cycles(cost.updates.sent / port_rate);
      const double scarcity =
          dma.in_flight.real() / machine_.atomics.in_flight.value_or(dma.in_flight).real();
      cost.element_in_flight =
          Bits(kBitsPerByte * std::llround(cost.bytes_of(1).real() * cost.updates.sent * scarcity));
    }
    const double requests = real(ceil_div(row_bytes, cost.segment.count()));
    // TMA loads a wide tile as several boxes side by side, whose rows straddle lines one by one.
    const Count strips = by_engine ? ceil_div(row_bytes, kBoxRowBytes) : 1;
    cost.full_row =
        cost.request * (requests + straddles(spec, cost.segment.count()) * real(strips));
    // Through registers, a load passes the L1 cache and is then stored by a second instruction.
    const double trips = spec.method == CopyMethod::Plain && in_scratchpad && is_load ? 2 : 1;
    if (in_scratchpad) {
      use_scratchpad(cost, trips);
    }
    if (is_load && launch_.buffers[spec.buffer].paired) {
      share_with_pair(cost);
    }
    cost.loads_whole_sectors = spec.by_sector && is_load && row_bytes < kSectorBytes;
    cost.write_cost = write_cost(spec, tensor);
    cost.rows = row_pattern(spec, cost.segment);
    cost.requests_padding =
        is_load && (spec.wraps || (spec.method != CopyMethod::Plain && dma.request > Bytes(1)));
    cost.fetches_padding = cost.requests_padding && by_engine;
    if (by_engine) {
      const Count boxes = strips * ceil_div(spec.box.rows, kBoxRows);
      cost.issue = cycles(dma.tma_issue) + spec.addressing;
      cost.issue_by_warps = cycles(dma.tma_issue) * real(boxes - 1);
      cost.latency = cycles(dma.tma_latency) +
                     cycles(multicast(spec) ? machine_.cube.cluster_latency : Delay{});
      return cost;
    }

    cost.latency = scratchpad_time((trips - 1) * real(row_bytes * spec.box.rows));
    const double accesses = trips * real(row_bytes * spec.box.rows) / spec.access.real();
    cost.issue_by_warps = cycles(dma.thread_issue) * (accesses / real(pe_.warp_size));
    cost.vector = std::max(cost.vector, vector_time(accesses * dma.thread_operations));
    cost.issue = spec.addressing;
    cost.holds_role = spec.issue != Issue::Interleaved;
    cost.queued = Cycles(spec.issue == Issue::Awaited ? 0 : dma.thread_queue.real() / port_rate);
    if (is_load) {
      cost.in_flight = dma.thread_in_flight.value_or(dma.in_flight);
    }
    return cost;
  }

 private:
  void use_scratchpad(CopyCost& cost, double trips) const {
    const CopySpec& spec = *cost.spec;
    const bool is_load = spec.kind == CopyKind::Load;
    const bool by_engine = spec.method == CopyMethod::Tma;
    cost.uses_fill_port = is_load && by_engine && pe_.scratchpad.fill_bandwidth;
    cost.scratchpad = fill_time(cost.uses_fill_port, trips);
    if (is_load && spec.method == CopyMethod::Async) {
      cost.scratchpad = scratchpad_time(pe_.scratchpad.async_fill_cost) +
                        spec.holds_scratchpad * (1 / (spec.access * pe_.warp_size).real());
    }
    // A masked instruction takes its turn like any other, and its zeros then take another.
    cost.padding_scratchpad = by_engine || spec.wraps
                                  ? cost.scratchpad
                                  : scratchpad_time(2 * pe_.scratchpad.async_fill_cost);
  }

  // Of what is sent to a pair, each takes in half.
  static void share_with_pair(CopyCost& cost) {
    for (Cycles* time :
         {&cost.request, &cost.full_row, &cost.scratchpad, &cost.padding_scratchpad}) {
      *time = *time * 0.5;
    }
  }

  // Of a byte that passes the scratchpad `trips` times.
  Cycles fill_time(bool by_fill_port, double trips) const {
    return by_fill_port ? Cycles(1 / pe_.scratchpad.fill_bandwidth->per_cycle(pe_.clock))
                        : scratchpad_time(trips);
  }

  // Each block of a cluster loads a band of such a tile for all of them.
  bool multicast(const CopySpec& spec) const {
    const Buffer& buffer = launch_.buffers[spec.buffer];
    return launch_.cluster_size > 1 && spec.kind == CopyKind::Load &&
           spec.box.rows * buffer.holders() < buffer.extent.rows;
  }

  bool is_strided(const CopySpec& spec) const {
    return spec.box.rows > 1 && spec.box.columns < program_.tensors[spec.tensor].extent.columns;
  }

  // The part of a box's rows that do not start on a multiple of `unit`, and so touch one more.
  double straddles(const CopySpec& spec, Count unit) const {
    const Count alignment = std::gcd(program_.tensors[spec.tensor].row_pitch().count(), unit);
    return is_strided(spec) ? 1 - real(alignment) / real(unit) : 0;
  }

  RowPattern row_pattern(const CopySpec& spec, Bytes segment) const {
    const Bytes row = program_.tensors[spec.tensor].bytes_of(spec.box.columns);
    const Bytes request = std::min(segment, row);
    const double smallest = std::min(machine_.cache.smallest_request, pe_.dma.request).real();
    // A row that starts inside a line takes one more request, and inside a sector another.
    const double extra_requests =
        straddles(spec, segment.count()) + straddles(spec, std::min(kSectorBytes, segment.count()));
    const double lines = real(spec.box.rows * ceil_div(row.count(), pe_.dma.request.count()));
    const double box = (row * spec.box.rows).real();
    return {.shareable = request == pe_.dma.request && !multicast(spec),
            .request_cost =
                std::max(1.0, smallest / request.real()) + extra_requests * smallest / row.real(),
            .memory_cost = memory_cost(spec, row),
            .queueing = std::pow(box / kQueuedBoxBytes, machine_.cache.box_exponent),
            .memory_queueing = std::pow(box / kQueuedBoxBytes, machine_.memory.box_exponent),
            .fewness = spec.cached
                           ? std::clamp(1 - std::log(lines) / std::log(kProbedLines), 0.0, 1.0)
                           : 0};
  }

  // What a store takes of the links and the cache, over its bytes. A sector that an instruction
  // fills in part is read and then written, and so counts twice.
  double write_cost(const CopySpec& spec, const Tensor& tensor) const {
    if (!spec.by_sector || spec.passes > 1) {
      return spec.passes;
    }
    const Count run = std::min({tensor.bytes_of(spec.box.columns), spec.access * pe_.warp_size,
                                spec.segment.value_or(Bytes(kNoLimit))})
                          .count();
    if (run < kSectorBytes) {
      return real(2 * kSectorBytes) / real(run);
    }
    const Count alignment =
        std::gcd(tensor.extent.rows > 1 ? tensor.row_pitch().count() : 0, kSectorBytes);
    // One that starts inside a sector touches one more, and fills two in part.
    return 1 + (1 - real(alignment) / kSectorBytes) * real(3 * kSectorBytes) / real(run);
  }

  double memory_cost(const CopySpec& spec, Bytes row) const {
    if (!is_strided(spec)) {
      return 1;
    }
    const MemorySpec& memory = machine_.memory;
    return spec.by_sector && row * 2 <= pe_.dma.request ? memory.part_line_cost
                                                        : memory.strided_cost;
  }

  Cycles vector_time(double operations) const {
    return Cycles(operations / pe_.vector.rate.per_cycle(pe_.clock));
  }

  Cycles special_time(double operations) const {
    return Cycles(operations / pe_.vector.special_rate.per_cycle(pe_.clock));
  }

  Cycles scratchpad_time(double bytes) const {
    return Cycles(bytes / pe_.scratchpad.bandwidth.per_cycle(pe_.clock));
  }

  Bits bits_in_scratchpad(BufferId operand) const {
    const Buffer& buffer = launch_.buffers[operand];
    const Bits element = buffer.bits.value_or(bits_of(buffer.dtype));
    return Bits(buffer.space == Space::Scratchpad ? ceil_div(element.count(), buffer.holders())
                                                  : 0);
  }

  Count instructions_deep(const MmaSpec& spec, const MmaDemand& demand) const {
    return size_of(pe_.matrix.native(spec.dtype), demand.k).count() / kMmaDepthBytes;
  }

  void issue_asynchronously(const MmaSpec& spec, const MmaDemand& demand, MmaCost& cost) const {
    if (in_tensor_memory(pe_, spec.method)) {
      // One thread issues it, and no register is in use that it would have to wait for.
      const double instructions =
          real(instructions_deep(spec, demand) * ceil_div(demand.m, pe_.tensor_memory.lanes) *
               ceil_div(demand.n, pe_.matrix.columns));
      cost.timing = MmaTiming::Async;
      cost.queued = cost.work.alone * (pe_.matrix.queue_depth / instructions);
      cost.issue = cycles(pe_.dma.thread_issue) * instructions;
      return;
    }
    const Count bands_of_a_warp = ceil_div(demand.m, spec.warp_grid.rows * kMmaWarpRows);
    const double instructions = real(instructions_deep(spec, demand) * bands_of_a_warp);
    const double groups = std::max(1.0, real(spec.warp_grid.area()) / real(pe_.partitions));
    cost.timing = spec.serialised ? MmaTiming::InTurns : MmaTiming::Async;
    cost.queued = cost.work.alone * (pe_.matrix.queue_depth / (instructions * groups));
    cost.issue = cycles(pe_.dma.thread_issue) * instructions;
    if (spec.serialised) {
      cost.work.alone = cost.work.alone * (1 / groups) + cost.work.tail * (instructions - 1);
    }
  }

  void issue_by_warps(const MmaSpec& spec, const MmaDemand& demand, MmaCost& cost) const {
    const VectorCost& beside = spec.beside;
    const Count instructions =
        demand.m / kMmaWarpRows * (demand.n / kMmaColumnUnit) * instructions_deep(spec, demand);
    // A systolic array fetches its own factors.
    const double operations = pe_.matrix.dataflow ? 0
                                                  : real(instructions * pe_.warp_size) +
                                                        demand.scratchpad_bytes / kFragmentBytes;
    cost.work.scratchpad = scratchpad_time(demand.scratchpad_bytes + beside.scratchpad.real());
    cost.work.vector = vector_time(operations + beside.operations);
    cost.work.special = special_time(beside.special_operations);
    cost.work.chain = beside.chain;
  }

  const Machine& machine_;
  const PeSpec& pe_;
  const Program& program_;
  const Launch& launch_;
};

}  // namespace

[[gnu::noinline]] void CopyCost::price(Extent extent) const {
  const Bytes bytes = bytes_of(extent.area());
  const Bytes counted = whole_bytes(element_in_flight * extent.area());
  const Cycles row_time = extent.columns == spec->box.columns
                              ? full_row
                              : request * real(requests({1, extent.columns}));
  latest = {.extent = extent,
            .bytes = bytes,
            .row = bytes_of(extent.columns),
            .in_flight = counted,
            .part_of_limit = counted.real() / std::max(in_flight, counted).real(),
            .port = row_time * real(extent.rows),
            .filling = scratchpad * bytes.real()};
}

MmaCost LaunchCosts::systolic(const Mma& mma, Accumulation from) const {
  MmaSpec live = launch_.mmas[mma.spec];
  live.m = std::min(live.m, mma.live.rows);
  live.n = std::min(live.n, mma.live.columns);
  live.k = std::min(live.k, mma.live_depth);
  return CostModel(machine_, program_, launch_).mma(live, from);
}

LaunchCosts::LaunchCosts(const Machine& machine, const Program& program, const Launch& launch)
    : roles(std::ssize(launch.roles)), machine_(machine), program_(program), launch_(launch) {
  const CostModel model(machine, program, launch);
  for (const CopySpec& spec : launch.copies) {
    copies.push_back(model.copy(spec));
    copies.back().tag = spec.kind == CopyKind::Load ? static_cast<LoadTag>(copies.size()) : 0;
  }
  for (const MmaSpec& spec : launch.mmas) {
    mmas.push_back(model.mma(spec, Accumulation::FromZero));
  }
  for (const VectorSpec& spec : launch.vectors) {
    vectors.push_back(model.vector(spec));
  }
  for (const Barrier& waited : launch.barriers) {
    constexpr std::array kStates{PeState::DataWait, PeState::SyncWait, PeState::Epilogue};
    waits.push_back({kStates[static_cast<std::size_t>(waited.awaited)],
                     waited.latency.value_or(model.cycles(machine.pe.barrier_latency))});
  }
  warp_interval = model.cycles(machine.pe.vector.warp_interval);
  l1_latency = model.cycles(machine.pe.vector.latency);
  l1_byte = Cycles(1 / machine.pe.scratchpad.bandwidth.per_cycle(machine.pe.clock));
  local_arrival = model.cycles(machine.pe.handoff_latency);
  cluster_arrival = model.cycles(machine.cube.cluster_latency);
}

}  // namespace tilesim
