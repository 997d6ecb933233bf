#include "sim/ops/collective/collective_problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "sim/ops/collective/collective.hpp"
#include "sim/ops/collective/collective_operation.hpp"
#include "sim/ops/collective/collective_style.hpp"
#include "sim/ops/kernel_parts.hpp"

namespace tilesim {
namespace {

constexpr Count kLongestRow = Count{1} << 28;
constexpr Count kChannelWarps = 16;
// An algorithm that needs more messages than this is tried only if none needs fewer.
constexpr double kManyMessages = 0x1p19;
// Long transfers are cut into about this many pieces, but a slice into no fewer than the second.
constexpr double kAmplePieces = 0x1p16;
constexpr Count kPiecesOfASlice = 4;

DeviceKind device_kind(const Workload& workload, const Topology& topology) {
  const Machine& machine = topology.machine;
  const Count devices = *collective_keys(workload).devices;
  const Count pes = std::ssize(topology.floorplan.pes);
  const Count cubes = machine.sip.count * machine.cube.count;
  // Only a unit with a memory of its own can be a device.
  const bool sliced = machine.network.sliced() && pes >= cubes;
  const std::array counts{machine.sip.count, sliced ? cubes : 0, sliced ? pes / cubes * cubes : 0};
  const std::optional<DeviceKind> named = collective_keys(workload).device;
  for (const DeviceKind kind : {DeviceKind::Sip, DeviceKind::Cube, DeviceKind::Pe}) {
    if (named.value_or(kind) == kind && devices <= counts[static_cast<std::size_t>(kind)]) {
      return kind;
    }
  }
  if (!sliced && named.value_or(DeviceKind::Sip) != DeviceKind::Sip) {
    throw Refusal("device", fmt::format("on {} only a SIP has a memory of its own. Remove device.",
                                        machine.name));
  }
  const auto kind =
      static_cast<std::size_t>(named.value_or(sliced ? DeviceKind::Pe : DeviceKind::Sip));
  constexpr std::array kNouns{"SIP", "cube", "PE"};
  throw Refusal("devices",
                fmt::format("devices is {}; {} has {}. Use {}--set topology.sip.count={}.", devices,
                            machine.name, counted(counts[kind], kNouns[kind]),
                            machine.has_cache() && machine.sip.count == 1 ? "dgx_h100, or " : "",
                            ceil_div(devices, counts[kind] / machine.sip.count)));
}

Count most_channels(const Topology& topology, DeviceKind kind) {
  const Machine& machine = topology.machine;
  const Count in_sip = std::ssize(topology.floorplan.pes) / machine.sip.count;
  const std::array counts{in_sip, in_sip / machine.cube.count, Count{1}};
  return counts[static_cast<std::size_t>(kind)];
}

// The first devices of the machine, each with `channels` PEs spread over its cubes.
PeSet pes_for(const Topology& topology, DeviceKind kind, Count devices, Count channels) {
  const Count cubes = topology.machine.cube.count;
  if (kind == DeviceKind::Sip) {
    for (Count in_cube = ceil_div(channels, cubes);; ++in_cube) {
      PeSet pes(topology.floorplan,
                {devices, in_cube == 1 ? std::optional(channels) : std::nullopt, in_cube});
      if (pes.size() >= devices * channels) {
        return pes;
      }
    }
  }
  const Count in_cube = kind == DeviceKind::Cube
                            ? channels
                            : std::min(devices, most_channels(topology, DeviceKind::Cube));
  const Count used = kind == DeviceKind::Cube ? devices : ceil_div(devices, in_cube);
  return {topology.floorplan, {ceil_div(used, cubes), std::min(used, cubes), in_cube}};
}

// Every unit of that kind among the PEs, whether or not it takes part.
std::vector<std::vector<int>> units_of(const Topology& topology, const PeSet& pes, DeviceKind kind,
                                       Count channels) {
  std::vector<std::vector<int>> units;
  const PeSite* previous = nullptr;
  for (int member = 0; member < pes.size(); ++member) {
    const PeSite& site = topology.floorplan.pes[static_cast<std::size_t>(pes.pe(member))];
    if (previous == nullptr || kind == DeviceKind::Pe || site.sip != previous->sip ||
        (kind == DeviceKind::Cube && site.cube != previous->cube)) {
      units.emplace_back();
    }
    if (std::ssize(units.back()) < channels) {
      units.back().push_back(member);
    }
    previous = &site;
  }
  return units;
}

Count chosen_channels(const Workload& workload, const CollectiveStyle& style, Count most) {
  if (const std::optional<Count> given = collective_tiling(workload.tiling).channels) {
    if (*given > most) {
      throw Refusal("channels", fmt::format("channels is {}; a device has {}. Use fewer.", *given,
                                            counted(most, "PE")));
    }
    return *given;
  }
  const Count limit = std::min(style.channels.value_or(most), most);
  const Count bytes = (size_of(workload.dtype) * CollectiveProblem(workload).shard.area()).count();
  const Count devices = *collective_keys(workload).devices;
  if (collective_keys(workload).op == CollectiveOp::AllToAll && style.pair_bytes &&
      devices <= limit) {
    return devices * std::clamp<Count>(bytes / style.pair_bytes->count(), 1, limit / devices);
  }
  const Count filled = std::max<Count>(bytes / style.channel_bytes.count(), 1);
  return filled >= limit ? limit
                         : static_cast<Count>(std::bit_floor(static_cast<std::size_t>(filled)));
}

}  // namespace

CollectiveProblem::CollectiveProblem(const Workload& workload)
    : devices(*collective_keys(workload).devices),
      input_shards(collective_keys(workload).op == CollectiveOp::AllGather ? 1 : devices),
      output_shards(collective_keys(workload).op == CollectiveOp::ReduceScatter ? 1 : devices) {
  const Count element = size_of(workload.dtype).count();
  const Count elements = ceil_div(*collective_keys(workload).bytes, element * devices);
  shard.rows = ceil_div(elements, kLongestRow);
  shard.columns = ceil_div(elements, shard.rows);
  work = {adds_up(collective_keys(workload).op) ? (devices - 1) * devices * shard.area() : 0,
          Bytes(devices * (input_shards + output_shards) * shard.area() * element)};
}

std::vector<Tiling> collective_tilings(const TilingRequest& request) {
  const Workload& workload = request.workload;
  const Style& style = request.style;
  const Topology& topology = request.topology;
  const DeviceKind kind = device_kind(workload, topology);
  const Count devices = *collective_keys(workload).devices;
  const CollectiveTiling& given = collective_tiling(workload.tiling);
  Tiling tiling = workload.tiling;
  auto& own = tiling.own<CollectiveTiling>();
  own.channels = chosen_channels(workload, collective_style(style), most_channels(topology, kind));
  tiling.stages = tiling.stages.value_or(collective_style(style).by_threads ? 1 : 2);
  const PeSet pes = pes_for(topology, kind, devices, *own.channels);
  CollectiveCall call{.op = collective_keys(workload).op,
                      .devices = units_of(topology, pes, kind, *own.channels)};
  call.devices.resize(static_cast<std::size_t>(devices));

  const auto& choices = collective_style(style).choices[static_cast<std::size_t>(call.op)];
  const bool lists_none = std::ranges::all_of(choices, &std::vector<Protocol>::empty);
  std::vector<std::pair<double, Tiling>> by_messages;
  const std::optional<Bytes> ll_bytes = collective_style(style).pair_ll_bytes;
  const bool is_past_ll =
      call.op == CollectiveOp::AllToAll && ll_bytes &&
      size_of(workload.dtype, CollectiveProblem(workload).shard.area()) > *ll_bytes;
  for (const Algorithm algorithm : {Algorithm::Ring, Algorithm::Switch, Algorithm::Hierarchical,
                                    Algorithm::OneShot, Algorithm::TwoShot}) {
    std::vector<Protocol> protocols = choices[static_cast<std::size_t>(algorithm)];
    const bool is_usual = lists_none ? algorithm <= Algorithm::Switch : !protocols.empty();
    if (given.algorithm ? given.algorithm != algorithm : !is_usual) {
      continue;
    }
    if (is_past_ll) {
      std::erase(protocols, Protocol::Ll);
    }
    if (protocols.empty() || given.protocol) {
      protocols = {given.protocol.value_or(Protocol::Simple)};
    }
    own.algorithm = call.algorithm = algorithm;
    for (const Protocol protocol : protocols) {
      own.protocol = protocol;
      by_messages.emplace_back(plan_of(topology, pes, call).messages() * real(*own.channels),
                               tiling);
    }
  }
  const double fewest = std::ranges::min(by_messages, {}, &std::pair<double, Tiling>::first).first;
  std::vector<Tiling> tilings;
  for (const auto& [messages, candidate] : by_messages) {
    if (messages <= std::max(fewest, kManyMessages)) {
      tilings.push_back(candidate);
    }
  }
  return tilings;
}

void lower_collective(const KernelRequest& request, Program& program) {
  const CollectiveTiling& own = collective_tiling(request.tiling);
  const Workload& workload = request.workload;
  const Tiling& tiling = request.tiling;
  const PeSpec& pe = request.machine().pe;
  const CollectiveProblem problem(workload);
  const DeviceKind kind = device_kind(workload, request.topology);
  program.pes = pes_for(request.topology, kind, problem.devices, *own.channels);
  CollectiveCall call{.op = collective_keys(workload).op,
                      .algorithm = *own.algorithm,
                      .devices = units_of(request.topology, program.pes, kind, *own.channels),
                      .style = collective_style(request.style),
                      .protocol = *own.protocol,
                      .stages = *tiling.stages,
                      .alone = true};
  Placement placement{Sharding::ColumnWise, Sharding::ColumnWise, Sharding::ColumnWise};
  std::fill_n(placement.begin(), static_cast<int>(kind) + 1, Sharding::RowWise);
  const auto add_tensor = [&](const char* name, Contents contents, Count shards,
                              std::vector<Region>& regions) {
    const Count rows = shards * problem.shard.rows;
    for (Count device = 0; device < problem.devices; ++device) {
      regions.push_back({0, {device * rows, (device + 1) * rows}, {0, problem.shard.columns}});
    }
    const Extent extent{std::ssize(call.devices) * rows, problem.shard.columns};
    return program.tensors.add({name, workload.dtype, 1, extent, contents, {}, placement});
  };
  call.input = add_tensor("X", Contents::Input, problem.input_shards, call.inputs);
  call.output = add_tensor("Y", Contents::Undefined, problem.output_shards, call.outputs);
  call.devices.resize(static_cast<std::size_t>(problem.devices));

  Launch launch{
      .name = std::string(name_of(call.op)), .clusters = program.pes.size(), .pinned = true};
  const Collective collective(request.topology, program, launch, call);
  program.tensors[call.input].granule = program.tensors[call.output].granule = collective.slice();
  const Count warps = tiling.warps.value_or(
      std::clamp<Count>(std::min(pe.block_threads, pe.threads) / pe.warp_size, 1, kChannelWarps));
  launch.footprint = {collective.scratchpad(), warps};
  if (launch.footprint.scratchpad > pe.scratchpad.capacity) {
    throw Refusal(
        "algorithm",
        fmt::format("the queues and buffers of algorithm {} need {} B of scratchpad; {} has "
                    "{}. Use ring, smaller slots, or network.queue.home: memory.",
                    name_of(call.algorithm), with_commas(collective.scratchpad().count()),
                    request.machine().name, with_commas(pe.scratchpad.capacity.count())));
  }
  const ProtocolStyle& protocol = call.style.protocols[static_cast<std::size_t>(call.protocol)];
  const VectorId setup = add_stall(
      launch, "setup", request.cycles(request.style.costs.setup) + request.cycles(protocol.setup));
  RoleBuilder channel("channel", warps);
  channel.vector(setup);
  collective.write(channel, program.pes.size());
  launch.roles.push_back(std::move(channel).finish());
  program.launches.push_back(std::move(launch));
  program.useful_flops = problem.work.flops;
  program.compute_dtype = workload.dtype;
  const double chunks =
      (size_of(workload.dtype) * collective.slice().area()).real() / pe.dma.chunk.real();
  const double by_size =
      std::min(chunks * collective.messages() / kAmplePieces, chunks / kPiecesOfASlice);
  program.chunks_a_piece = std::max(collective.coarseness(), static_cast<Count>(by_size));
}

}  // namespace tilesim
