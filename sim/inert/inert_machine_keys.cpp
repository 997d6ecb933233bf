#include "sim/inert/inert_machine_keys.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/inert/fingerprint.hpp"
#include "sim/ops/default_styles.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

// The parts of a machine that some kernel of a run may use.
struct PartsUsed {
  bool tma = false;
  bool thread_copies = false;
  bool l1 = false;
  bool atomics = false;
  bool fences = false;
  bool messages = false;
  bool async_mmas = false;
  bool warp_mmas = false;
  bool special_functions = false;
  bool sram = false;
  bool host_copies = false;
  bool several_sips = false;
  bool clusters = false;
  std::vector<Dtype> dtypes;
  std::vector<KernelTraits> traits;

  bool reads(std::string_view key) const {
    return std::ranges::any_of(
        traits, [&](const KernelTraits& one) { return std::ranges::count(one.reads, key) > 0; });
  }
  bool overrides(std::string_view key) const {
    return std::ranges::all_of(traits, [&](const KernelTraits& one) {
      return std::ranges::count(one.overrides, key) > 0;
    });
  }

  void add(const Topology& topology, const Workload& workload, const Kernel& kernel) {
    const Program& program = kernel.program;
    const auto last_pe = static_cast<std::size_t>(program.pes.pe(program.pes.size() - 1));
    several_sips |= topology.floorplan.pes[last_pe].sip > 0;
    traits.push_back(traits_of(workload, *kernel.style, kernel.tiling));
    sram |= std::ranges::count(program.tensors, Home::Sram, &Tensor::home) > 0;
    dtypes.push_back(program.compute_dtype);
    for (const Launch& launch : program.launches) {
      add(topology.machine, launch, specs_in_use(program, launch));
    }
  }

  void add(const Machine& machine, const Launch& launch, const SpecsInUse& specs) {
    clusters |= launch.cluster_size > 1;
    host_copies |= !launch.host_reads.empty() || !launch.host_writes.empty();
    fences |= specs.has_fences;
    for (const CopySpec& copy : specs.copies) {
      (copy.method == CopyMethod::Tma ? tma : thread_copies) = true;
      l1 |= copy.cached;
      atomics |= copy.kind == CopyKind::Atomic;
    }
    for (const MmaSpec& mma : specs.mmas) {
      (mma.method == MmaMethod::Async ? async_mmas : warp_mmas) = true;
      dtypes.push_back(mma.dtype);
      special_functions |= mma.beside.special_operations > 0;
    }
    for (const VectorSpec& vector : specs.vectors) {
      special_functions |= vector.cost.special_operations > 0;
    }
    for (const QueueSpec& queue : launch.queues) {
      messages = true;
      sram |= queue.shape.value_or(machine.network.queue).home == Home::Sram;
    }
  }
};

std::string unused_default_styles(const Workload& workload) {
  std::string keys = "styles.*";
  for (const std::string_view lowering : default_lowerings(workload)) {
    keys += fmt::format(" !styles.{}", lowering);
  }
  return keys;
}

std::string unused_types(std::string_view section, const std::vector<Dtype>& used) {
  std::string keys = fmt::format("{}.*", section);
  for (const Dtype dtype : used) {
    keys += fmt::format(" !{}.{}", section, name_of(dtype));
  }
  return keys;
}

std::string other_drams(DramKind kind) {
  return fmt::format(
      "technology.area.dram.* !technology.area.dram.{0} technology.energy.dram_byte.* "
      "!technology.energy.dram_byte.{0}",
      name_of(kind));
}

bool covers(const InertRule& rule, const std::string& path) {
  bool found = false;
  for (const std::string& key : split(rule.keys, " ")) {
    if (key == '!' + path) {
      return false;
    }
    found |= key.ends_with('*') ? path.starts_with(key.substr(0, key.size() - 1)) : key == path;
  }
  return found;
}

}  // namespace

std::vector<InertRule> rules_of_machine(const Machine& machine) {
  const NetworkSpec& network = machine.network;
  const ThrottleSpec& throttle = machine.pe.throttle;
  const SipNetwork sips = machine.sip.network;
  const bool is_custom = network.kind == NetworkKind::Custom;
  const bool droops = throttle.droop > 0;
  const std::string kind = fmt::format("network.kind is {}", name_of(network.kind));
  const std::string joining = fmt::format("sip.network is {}", name_of(sips));
  return {
      {"network.mesh.*", network.kind != NetworkKind::Mesh, kind + ", so there is no mesh"},
      {"network.memory_per", !is_custom, kind + ", not custom"},
      {"network.memory_per", network.controllers.has_value(), "memory.controllers is given"},
      {"memory.interleave network.mesh.memory_*", !network.controllers,
       "memory.controllers is absent"},
      {"memory.interleave", network.controllers == 1, "a SIP has one memory controller"},
      {"cube.bandwidth", network.kind != NetworkKind::Crossbar, kind + ", so there is no crossbar"},
      {"network.host.bandwidth network.host.latency sip.endpoint_latency sip.link_* "
       "sip.switch_latency",
       is_custom, kind + ", so the only links are those of network.links"},
      {"sip.link_* !sip.link_buffer sip.switch_latency", sips == SipNetwork::Custom,
       joining + ", so only network.links joins the SIPs"},
      {"sip.columns", sips != SipNetwork::Mesh && sips != SipNetwork::Torus,
       joining + ", which has no rows"},
      {"sip.switch_reduces sip.reduce_efficiency", sips != SipNetwork::Switch,
       joining + ", which has no switch"},
      {"sip.reduce_efficiency", !machine.sip.switch_reduces, "sip.switch_reduces is false"},
      {"network.sram.bandwidth network.sram.latency network.mesh.sram_router",
       network.sram.capacity == Bytes(0), "the cubes have no SRAM (network.sram.capacity is 0 B)"},
      {"network.host.pe_cpu_latency network.mesh.io_cpu_latency network.mesh.cpu_*",
       !network.host.sends_launches, "network.host.sends_launches is false"},
      {"cube.sizes pe.count_per network.mesh.cube_columns network.mesh.memory_cubes",
       machine.cube.count == 1, "a SIP has one cube"},
      {"cube.sizes", machine.pe.count_per == CountScope::Cube,
       "pe.count_per is cube, so the cubes are equal"},
      {"cube.cluster_latency launch.cluster_latency pe.matrix.pairs",
       machine.cube.cluster_blocks == 1, "the machine has no clusters (cube.cluster_blocks is 1)"},
      {"cache.* !cache.capacity cube.share_* cube.unfairness memory.box_exponent "
       "pe.dma.interleaving atomics.latency atomics.miss_latency "
       "atomics.line_interval atomics.slice_lines atomics.page*",
       !machine.has_cache(), "the machine has no cache (cache.capacity is 0 B)"},
      {"cache.copy_cost cache.far_*", !machine.cache.halves, "cache.halves is false"},
      {"memory.channels memory.burst", machine.has_cache(),
       "channels are modelled only in a memory without a cache"},
      {"atomics.ordered_cost atomics.page_* atomics.sweep_traffic", !machine.atomics.bandwidth,
       "atomics.bandwidth is absent"},
      {"pe.dma.tma_* pe.scratchpad.fill_bandwidth", !machine.pe.dma.tma, "pe.dma.tma is false"},
      {"pe.matrix.latency pe.matrix.issue_share pe.matrix.queue_depth pe.matrix.any_layout "
       "pe.matrix.pairs pe.tensor_memory.lanes",
       !machine.pe.matrix.async, "pe.matrix.async is false"},
      {"pe.tensor_memory.lanes", machine.pe.tensor_memory.capacity == Bytes(0),
       "there is no tensor memory (pe.tensor_memory.capacity is 0 B)"},
      {"pe.matrix.arrays pe.matrix.overlaps_folds", !machine.pe.matrix.dataflow,
       "the matrix unit is not systolic (pe.matrix.dataflow is absent)"},
      {"pe.matrix.warp_*", machine.pe.matrix.dataflow.has_value(),
       "a systolic array takes warp-level MMAs as it does any others"},
      {"pe.throttle.onset pe.throttle.memory_weight pe.throttle.smoothing pe.throttle.sag_*",
       !droops, "the clock does not droop (pe.throttle.droop is 0)"},
      {"pe.throttle.matrix_pes", !droops && throttle.matrix_ratio == 1,
       "the clock never falls (pe.throttle.matrix_ratio is 1, and droop is 0)"},
      {"pe.throttle.sag_gain",
       throttle.sag_end.time(machine.pe.clock) <= throttle.sag_start.time(machine.pe.clock),
       "pe.throttle.sag_end is not after sag_start"},
      // These also weigh the load that makes the clock droop.
      {"power.padding_cost power.bf16_cost", !machine.power.flop && !droops,
       "power.flop is absent, so technology.energy prices the MMAs"},
      {"technology.energy.flop.* technology.energy.padding", machine.power.flop.has_value(),
       "power.flop gives that energy"},
      {"technology.energy.vector_operation", machine.power.vector_operation.has_value(),
       "power.vector_operation gives that energy"},
      {"technology.leakage", machine.power.idle.has_value(), "power.idle gives that power"},
      {"technology.energy.dram_byte.*", machine.power.memory_byte.has_value(),
       "power.memory_byte gives that energy"},
      {other_drams(machine.memory.kind), true,
       fmt::format("memory.kind is {}", name_of(machine.memory.kind))},
      {"technology.area.crossbar", network.kind != NetworkKind::Crossbar,
       kind + ", so there is no crossbar"},
      {"technology.area.die_link technology.energy.die_link_byte",
       network.kind == NetworkKind::Crossbar || machine.cube.count == 1, "a SIP is one die"},
  };
}

std::vector<InertRule> rules_of_run(const Topology& topology, const Workload& workload,
                                    std::span<const Kernel> kernels, bool in_model) {
  const Machine& machine = topology.machine;
  PartsUsed used;
  for (const Kernel& kernel : kernels) {
    used.add(topology, workload, kernel);
  }
  const bool multiplies = used.async_mmas || used.warp_mmas || machine.pe.matrix.shares_vector_slot;
  // Links of the file's own may lead out of a SIP and back.
  const bool leaves_sip = used.several_sips || !machine.network.links.empty();
  const bool reaches_host = leaves_sip || used.host_copies;
  const bool counts_sips = used.reads("sip.count") || workload.on_all_sips;
  const bool is_sustained = workload.duty == Duty::Sustained;
  const bool is_capped = is_sustained && machine.power.limit;
  const std::string own_queues = "the collective's style shapes its own queues";
  const std::string one_sip =
      fmt::format("only one SIP is used (see {})", in_model ? "tp, ep and pp" : "sips");
  return {
      {"sip.* !sip.count !sip.endpoint_latency !sip.link_buffer", !leaves_sip, one_sip},
      {"technology.energy.sip_link_byte", !leaves_sip, one_sip},
      {"technology.energy.host_link_byte", !reaches_host, "the host copies no tensor"},
      {"sip.count", !leaves_sip && !counts_sips, one_sip},
      {"sip.switch_reduces sip.reduce_efficiency network.queue.*", !used.messages,
       "no PE sends a message"},
      {"network.queue.slots", used.overrides("network.queue.slots"), own_queues},
      {"network.queue.slot", used.overrides("network.queue.slot"), own_queues},
      {"network.queue.home", used.overrides("network.queue.home"), own_queues},
      {"sip.link_buffer", !reaches_host, one_sip},
      {"network.host.bandwidth", !reaches_host, "the host copies no tensor"},
      {"network.host.latency sip.endpoint_latency",
       !reaches_host && !machine.network.host.sends_launches,
       "the host neither copies a tensor nor sends the launches"},
      {"network.sram.* network.mesh.sram_router", !used.sram && (!in_model || machine.has_cache()),
       "nothing is placed in the SRAM"},
      {"atomics.*", !used.atomics && !used.fences, "there are no atomics or fences"},
      {"atomics.* !atomics.fence_latency !atomics.fence_sweeps !atomics.sweep_traffic "
       "!atomics.bandwidth",
       !used.atomics, "there are no atomics"},
      {"atomics.fence_* atomics.sweep_traffic", !used.fences, "there are no fences"},
      {"cube.cluster_latency launch.cluster_latency", !used.clusters, "no launch has clusters"},
      {"pe.matrix.* !pe.matrix.shares_vector_slot pe.throttle.* !pe.throttle.matrix_ratio "
       "power.flop power.padding_cost power.bf16_cost technology.energy.flop.* "
       "technology.energy.padding",
       !multiplies, "the matrix unit is not used"},
      {unused_types("pe.matrix.dtype_rates", used.dtypes), true, "no MMA is of that type"},
      {unused_types("technology.energy.flop", used.dtypes), true, "no MMA is of that type"},
      {"power.bf16_cost", std::ranges::count(used.dtypes, Dtype::Bf16) == 0,
       "no MMA is of that type"},
      {"pe.matrix.latency pe.matrix.issue_share pe.matrix.queue_depth pe.tensor_memory.*",
       !used.async_mmas, "no MMA is asynchronous"},
      {"pe.matrix.rows pe.matrix.columns",
       !machine.pe.matrix.async && !machine.pe.matrix.dataflow && !used.reads("pe.matrix.rows"),
       "pe.matrix.async is false"},
      {"pe.matrix.warp_*", !used.warp_mmas, "no MMA is warp-level"},
      {"pe.vector.special_rate", !used.special_functions, "no special function is computed"},
      {"pe.dma.tma_* pe.scratchpad.fill_bandwidth", !used.tma, "nothing is copied by TMA"},
      {"pe.dma.thread_bandwidth pe.dma.thread_in_flight pe.dma.thread_queue "
       "pe.dma.thread_operations pe.scratchpad.async_fill_cost",
       !used.thread_copies, "threads issue no copies"},
      {"pe.scratchpad.with_cache", !used.l1 && !used.reads("pe.scratchpad.with_cache"),
       "no load passes through the L1"},
      {"pe.throttle.* !pe.throttle.matrix_ratio", workload.clock_mhz.has_value(),
       "clock_mhz pins the clock"},
      {"pe.throttle.* !pe.throttle.matrix_ratio !pe.throttle.matrix_pes", is_capped,
       "the droop of a burst has no part in a sustained run"},
      {"power.limit", workload.clock_mhz.has_value(), "clock_mhz pins the clock"},
      {"power.limit", !is_sustained && !in_model,
       "the cap lowers the clock only under duty: sustained"},
      {"launch.gap", !in_model, "only `tilesim model` has gaps between kernels"},
      {"styles.*", !workload.kernel.empty(), "the workload names its own kernel"},
      {unused_default_styles(workload), true, "no operation is of that kind"},
  };
}

std::vector<InertRule> rules_of_probes() {
  return {
      {"styles.* launch.gap power.limit technology.* memory.kind", true, "probes run no workload"}};
}

bool takes_area(const std::string& path) {
  return covers({"sip.count sip.network sip.columns sip.link_* network.host.bandwidth "
                 "network.sram.capacity network.sram.bandwidth pe.matrix.rate pe.matrix.rows "
                 "pe.matrix.columns pe.matrix.arrays pe.matrix.dataflow pe.matrix.overlaps_folds "
                 "pe.matrix.dtype_rates.* pe.tensor_memory.capacity pe.vector.special_rate "
                 "pe.dma.thread_in_flight pe.scratchpad.fill_bandwidth pe.scratchpad.with_cache",
                 true, ""},
                path);
}

std::string reason_for(const std::vector<InertRule>& rules, const std::string& path) {
  const auto found = std::ranges::find_if(
      rules, [&](const InertRule& rule) { return rule.holds && covers(rule, path); });
  return found == rules.end() ? "" : found->reason;
}

}  // namespace tilesim
