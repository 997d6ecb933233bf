#include "sim/ops/collective/collective.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/kernel_parts.hpp"

namespace tilesim {
namespace {

constexpr double kMaxMessages = 0x1p24;
constexpr double kMaxQueues = 0x1p20;
// A collective that is alone is timed in about this many messages, if it has rounds to spare.
constexpr double kAmpleMessages = 0x1p16;
constexpr Count kFewestRounds = 4;
// Filling and draining a pipeline then takes at most one part in this many.
constexpr Count kRoundsForEachLag = 32;
// Little data is not cut into slices of less than this part of a slot.
constexpr Count kSmallestSlice = 32;
constexpr int kMostIncoming = 8;
// Sums load the links to a switch and copies those from it, so it takes rounds to busy both.
constexpr Count kRoundsThroughSwitch = 16;

// Bytes on the wire for each byte of data: `ll128` flags 8 B of each 128, and `ll` 4 of each 8.
constexpr std::array kWireBytes{1.0, 128.0 / 120, 2.0};

bool same_extent(const Region& a, const Region& b) {
  return a.rows.size() == b.rows.size() && a.columns.size() == b.columns.size();
}

Span<Count> share_of(Span<Count> whole, Count parts, Count part) {
  const Span<Count> share = EvenShares<Count>{whole.size(), parts}.of(part);
  return {whole.begin + share.begin, whole.begin + share.end};
}

const PeSite& site_of(const Floorplan& floorplan, const PeSet& pes,
                      const std::vector<int>& device) {
  return floorplan.pes[static_cast<std::size_t>(pes.pe(device.front()))];
}

bool switch_adds(const Topology& topology, const PeSet& pes, const CollectiveCall& call) {
  const SipSpec& sip = topology.machine.sip;
  const auto share_a_sip = [&](const std::vector<int>& a, const std::vector<int>& b) {
    return site_of(topology.floorplan, pes, a).sip == site_of(topology.floorplan, pes, b).sip;
  };
  return call.algorithm == Algorithm::Switch && call.op != CollectiveOp::AllToAll &&
         sip.switch_reduces && sip.network == SipNetwork::Switch && call.devices.size() > 1 &&
         std::ranges::adjacent_find(call.devices, share_a_sip) == call.devices.end();
}

}  // namespace

CollectivePlan plan_of(const Topology& topology, const PeSet& pes, const CollectiveCall& call) {
  const PeSite& first = site_of(topology.floorplan, pes, call.devices.front());
  int in_cube = 0;
  int in_sip = 0;
  for (const std::vector<int>& device : call.devices) {
    const PeSite& site = site_of(topology.floorplan, pes, device);
    in_sip += site.sip == first.sip ? 1 : 0;
    in_cube += site.sip == first.sip && site.cube == first.cube ? 1 : 0;
  }
  const NetworkSpec& network = topology.machine.network;
  const bool mesh = network.kind == NetworkKind::Mesh;
  const int cubes = std::max(in_sip / in_cube, 1);
  const int in_row = mesh ? std::min(cubes, static_cast<int>(network.mesh.cube_columns)) : cubes;
  std::vector<DeviceLevel> levels;
  // Devices that do not fill a level evenly join the last.
  auto rest = static_cast<int>(call.devices.size());
  for (const DeviceLevel level : {DeviceLevel{in_cube}, {in_row, mesh}, {cubes / in_row, mesh}}) {
    if (level.size > 1 && rest % level.size == 0) {
      levels.push_back(level);
      rest /= level.size;
    }
  }
  if (rest > 1) {
    levels.push_back({rest});
  }
  return {call.op, call.algorithm, std::move(levels), rest};
}

Collective::Collective(const Topology& topology, const Program& program, Launch& launch,
                       CollectiveCall call)
    : call_(std::move(call)),
      plan_(plan_of(topology, program.pes, call_)),
      lanes_(std::ssize(call_.devices.front())),
      dtype_(program.tensors[call_.input].dtype),
      switch_adds_(switch_adds(topology, program.pes, call_)) {
  const Machine& machine = topology.machine;
  if (program.tensors[call_.output].dtype != dtype_) {
    throw Refusal("dtype", "a collective's input and output must have one dtype.");
  }
  check_regions();
  if (call_.op == CollectiveOp::AllToAll && call_.algorithm == Algorithm::Switch &&
      call_.style.pair_bytes && lanes_ % plan_.devices() == 0) {
    teams_ = plan_.devices();
  }
  for (int device = 0; device < plan_.devices(); ++device) {
    int lane = 0;
    for (const int member : call_.devices[static_cast<std::size_t>(device)]) {
      seats_.emplace(member - call_.devices[0][0], Seat{device, lane++});
    }
  }
  const ProtocolStyle& protocol = call_.style.protocols[static_cast<std::size_t>(call_.protocol)];
  const QueueShape& usual = machine.network.queue;
  const QueueShape shape{protocol.slots.value_or(usual.slots), protocol.slot.value_or(usual.slot),
                         call_.style.home.value_or(usual.home)};
  if (shape.home == Home::Sram && machine.network.sram.capacity == Bytes(0)) {
    throw Refusal("kernel", fmt::format("the queues are in SRAM, which {} does not have. Set "
                                        "network.sram.capacity.",
                                        machine.name));
  }
  // A step that lags leaves two rounds of slices in a queue.
  lags_ = shape.slots > 1;
  call_.stages = std::clamp<Count>(shape.slots / 2, 1, call_.stages);
  const Count slot_elements = shape.slot.count() / size_of(dtype_).count();
  cut_slices(slot_elements);
  if (call_.alone) {
    const Count fewest = std::max(kFewestRounds, kRoundsForEachLag * plan_.longest_lag());
    coarseness_ = std::max<Count>(
        std::min(static_cast<Count>(messages() / kAmpleMessages), slices_ / call_.stages / fewest),
        1);
    cut_slices(slot_elements * coarseness_);
  }
  const double queues = static_cast<double>(seats_.size()) * plan_.most_queues();
  if (messages() > kMaxMessages || (call_.algorithm >= Algorithm::Switch && queues > kMaxQueues)) {
    throw Refusal("algorithm",
                  fmt::format("algorithm {} takes {:.3g} messages in {:.3g} queues, and the limits "
                              "are 2^24 and 2^20. Use another, or fewer devices or channels.",
                              name_of(call_.algorithm), messages(), queues));
  }
  declare_queues(machine, shape, launch);
  declare_work(machine, program, launch);
}

void Collective::check_regions() const {
  const std::size_t devices = call_.devices.size();
  require(call_.inputs.size() == devices && call_.outputs.size() == devices,
          "each device of a collective has an input and an output");
  for (int device = 0; device < plan_.devices(); ++device) {
    const auto index = static_cast<std::size_t>(device);
    if (std::ssize(call_.devices[index]) != lanes_) {
      throw Refusal("devices", "each device of a collective needs the same number of PEs.");
    }
    const bool inputs_agree = call_.op == CollectiveOp::AllGather ||
                              same_extent(call_.inputs[index], call_.inputs.front());
    const bool outputs_agree = call_.op == CollectiveOp::ReduceScatter ||
                               same_extent(call_.outputs[index], call_.outputs.front());
    const int shard = device % plan_.shards();
    const Region own = input_of(device, shard);
    if (!inputs_agree || !outputs_agree || !same_extent(own, output_of(device, shard)) ||
        (call_.op == CollectiveOp::AllToAll && !same_extent(own, input_of(0, 0)))) {
      const Region& in = call_.inputs[index];
      const Region& out = call_.outputs[index];
      throw Refusal("", fmt::format("device {} of {} has an input of {}x{} and an output of {}x{}, "
                                    "whose shards do not match in {}. Make them equal.",
                                    device, devices, in.rows.size(), in.columns.size(),
                                    out.rows.size(), out.columns.size(), name_of(call_.op)));
    }
  }
}

void Collective::cut_slices(Count slot_elements) {
  // The first lane of the first shard is the largest.
  const Region shard = input_of(0, 0);
  const Count rows = std::max<Count>(shard.rows.size(), 1);
  const Count columns = std::max<Count>(ceil_div(shard.columns.size(), lanes_ / teams_), 1);
  const Count elements = rows * columns;
  const Count fewest = switch_adds_ ? kRoundsThroughSwitch : 1;
  const Count wanted = round_up(std::max(ceil_div(elements, slot_elements), fewest), call_.stages);
  const Count each = std::max(ceil_div(elements, wanted), slot_elements / kSmallestSlice);
  slices_in_row_ = ceil_div(columns, each);
  const Count unit = kWidestAccess.count() / size_of(dtype_).count();
  slice_.columns =
      std::min({round_up(ceil_div(columns, slices_in_row_), unit), columns, slot_elements});
  slice_.rows = std::clamp<Count>(each / slice_.columns, 1, rows);
  slices_in_row_ = ceil_div(columns, slice_.columns);
  slices_ = slices_in_row_ * ceil_div(rows, slice_.rows);
}

void Collective::declare_queues(const Machine& machine, QueueShape shape, Launch& launch) {
  const auto protocol = static_cast<std::size_t>(call_.protocol);
  QueueSpec inward{fmt::format("{} inward", name_of(call_.op)),
                   shape,
                   kWireBytes[protocol],
                   kWireBytes[protocol],
                   call_.style.protocols[protocol].handover,
                   coarseness_};
  QueueSpec outward = inward;
  outward.name = fmt::format("{} outward", name_of(call_.op));
  if (switch_adds_) {
    // The switch reads from, and writes to, the owner too. The other devices' messages carry that.
    const double once =
        kWireBytes[protocol] / machine.sip.reduce_efficiency / (plan_.devices() - 1);
    inward.received_bytes = outward.sent_bytes = once;
    inward.sent_bytes = outward.received_bytes = once * plan_.devices();
    inward.shape->home = outward.shape->home = Home::Scratchpad;
  } else if (shape.home == Home::Scratchpad) {
    scratchpad_ += shape.slot * (shape.slots * plan_.most_queues());
  }
  queues_ = launch.queues.add(std::move(inward));
  launch.queues.add(std::move(outward));
}

QueueId Collective::add_queues(Launch& launch) const {
  const QueueId first = launch.queues.add(launch.queues[queues_]);
  launch.queues.add(launch.queues[queues_ + 1]);
  return first;
}

bool Collective::suits(const Topology& topology, const PeSet& pes,
                       const CollectiveCall& call) const {
  const int shift = call.devices[0][0] - call_.devices[0][0];
  const auto same_lanes = [&](const std::vector<int>& own, const std::vector<int>& other) {
    return std::ranges::equal(own, other, [&](int a, int b) { return a + shift == b; });
  };
  return call.input.index == call_.input.index && call.output.index == call_.output.index &&
         std::ranges::equal(call_.inputs, call.inputs, same_extent) &&
         std::ranges::equal(call_.outputs, call.outputs, same_extent) &&
         std::ranges::equal(call_.devices, call.devices, same_lanes) &&
         plan_of(topology, pes, call) == plan_ && switch_adds(topology, pes, call) == switch_adds_;
}

std::optional<Collective::Seat> Collective::seat_of(int member) const {
  const auto found = seats_.find(member);
  return found == seats_.end() ? std::nullopt : std::optional(found->second);
}

void Collective::declare_work(const Machine& machine, const Program& program, Launch& launch) {
  const CollectiveStyle& style = call_.style;
  const std::string name(name_of(call_.op));
  const Space space = style.by_threads ? Space::Registers : Space::Scratchpad;
  // What goes out through a switch that adds has a whole round to leave its buffer.
  const Count steps = switch_adds_ ? plan_.steps() : 2;
  sum_slots_ = static_cast<int>(style.prefetch + steps * call_.stages);
  incoming_slots_ = std::clamp(plan_.widest_step(), 1, kMostIncoming);
  sums_ = launch.buffers.add({name + " sums", space, dtype_, slice_, sum_slots_});
  incoming_ = launch.buffers.add({name + " incoming", space, dtype_, slice_, incoming_slots_});
  if (space == Space::Scratchpad) {
    const Bytes buffers = launch.buffers[sums_].size() + launch.buffers[incoming_].size();
    scratchpad_ += Bytes(buffers.count() / coarseness_);
  }
  const CopyMethod method =
      machine.pe.dma.tma && !style.by_threads ? CopyMethod::Tma : CopyMethod::Plain;
  load_ = launch.copies.add(make_copy(program, CopyKind::Load, method, call_.input, sums_, slice_));
  store_ =
      launch.copies.add(make_copy(program, CopyKind::Store, method, call_.output, sums_, slice_));
  // A lane of the vector unit adds 32 bits at once.
  const double each = size_of(dtype_).real() / size_of(Dtype::F32).real();
  const VectorCost cost{
      .operations = switch_adds_ ? 0 : each * real(slice_.area()),
      .scratchpad = size_of(dtype_) * (space == Space::Scratchpad ? 2 * slice_.area() : 0)};
  add_ = launch.vectors.add({.cost = cost,
                             .name = "add",
                             .meaning = {"sums[slot] = sums[slot] + incoming[source]",
                                         {{"sums", sums_}, {"incoming", incoming_}},
                                         {"slot", "source"}}});
  // It costs no time, since a kernel would add in place.
  keep_ = launch.vectors.add(
      {.name = "keep",
       .meaning = {"sums[slot] = sums[kept]", {{"sums", sums_}}, {"slot", "kept"}}});
  loaded_ = launch.add_barriers({name + " loaded"}, sum_slots_);
  free_ = launch.add_barriers({name + " sent"}, sum_slots_);
  received_ = launch.barriers.add({name + " received"});
}

Region Collective::shard_of(Region whole, int shard) const {
  Span<Count>& cut = call_.shards_by_columns ? whole.columns : whole.rows;
  cut = share_of(cut, plan_.shards(), shard);
  return whole;
}

Region Collective::input_of(int device, int shard) const {
  const Region& whole = call_.inputs[static_cast<std::size_t>(device)];
  return call_.op == CollectiveOp::AllGather ? whole : shard_of(whole, shard);
}

Region Collective::output_of(int device, int shard) const {
  const Region& whole = call_.outputs[static_cast<std::size_t>(device)];
  return call_.op == CollectiveOp::ReduceScatter ? whole : shard_of(whole, shard);
}

}  // namespace tilesim
