#include <fmt/core.h>

#include <algorithm>

#include "sim/explore/constraints.hpp"
#include "sim/explore/link_keys.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

using Stream = Constraint::Stream;

// Advice is to double a resource or to halve a latency, which saves this part of its time.
constexpr double kHalf = 0.5;
// A latency that grows with the square of the load loses this part when the bandwidth doubles.
constexpr double kLoadedSaving = 0.75;
// A resource is a hot spot if others of its kind are, on average, less than this part as busy.
constexpr double kHotSpot = 0.4;
// The network is looked at only if it has more of the time than this, since that takes long.
constexpr double kWorthRouting = 0.01;

using Parts = std::map<std::string, double>;

// Shares a time among the keys that make it up, in proportion to their parts.
Parts shared_out(double time, Parts parts) {
  std::erase_if(parts, [&](const auto& part) { return part.second == 0 || time == 0; });
  double whole = 0;
  for (const auto& part : parts) {
    whole += part.second;
  }
  for (auto& part : parts) {
    part.second *= time / whole;
  }
  return parts;
}

class MachineConstraints {
 public:
  MachineConstraints(const Machine& machine, const Workload& workload, const Result& result)
      : machine_(machine), workload_(workload), result_(result), run_(result.statistics) {}

  std::vector<Constraint> find() && {
    add_units();
    add_ports();
    add_memories();
    add_links();
    add_atomics();
    add_trips();
    add_limits();
    add_fixed_costs();
    add_launching();
    return std::move(found_);
  }

 private:
  double share(Cause cause) const { return on_path(run_, cause); }
  double fullness(Cause cause) const {
    const auto found = run_.fullness.find(cause);
    return found == run_.fullness.end() ? 0 : found->second;
  }
  double length(Delay delay) const { return seconds(delay.time(machine_.pe.clock)); }
  // A run within the first of equal SIPs needs no others, since its links are numbered first.
  const Topology& topology() {
    if (!topology_) {
      Machine used = machine_;
      const PeSet& pes = result_.kernel.program.pes;
      const Count in_sip =
          used.pe.count * (used.pe.count_per == CountScope::Cube ? used.cube.count : 1);
      if (pes.pe(pes.size() - 1) < in_sip && used.network.links.empty() &&
          used.network.failed_nodes.empty()) {
        used.sip.count = 1;
      }
      topology_.emplace(std::move(used));
    }
    return *topology_;
  }

  bool copies(const auto& is_such) const {
    return std::ranges::any_of(main_launch(result_).copies, is_such);
  }
  bool loads_by_tma() const {
    return copies([](const CopySpec& copy) {
      return copy.kind == CopyKind::Load && copy.method == CopyMethod::Tma;
    });
  }

  Constraint& add_resource(ResourceKind kind, Cause cause, Stream stream, std::string_view subject,
                           std::string key, std::optional<double> own_busy = std::nullopt) {
    const double busy = std::max(own_busy.value_or(run_.of(kind).highest), share(cause));
    return found_.emplace_back(
        Constraint{std::string(name_of(kind)),
                   fmt::format("{} is busy {} of the time", subject, percent_of_time(busy)),
                   {{std::move(key), "x2"}},
                   kHalf * share(cause),
                   busy,
                   stream});
  }

  void add_latency(std::string_view kind, std::string_view what, double time, const Parts& parts) {
    for (const auto& [key, part] : shared_out(time, parts)) {
      const double saving = kHalf * part;
      const auto known =
          std::ranges::find(found_, key, [](const Constraint& one) { return one.changes[0].key; });
      if (known == found_.end()) {
        found_.push_back({std::string(kind),
                          fmt::format("{} {} of the time", what, percent_of_time(time)),
                          {{key, "x0.5", false}},
                          saving});
      } else {
        known->saving += saving * (known->changes[0].raises ? kLoadedSaving / kHalf : 1);
      }
    }
  }

  void add_units() {
    using enum ResourceKind;
    // Vector work that holds the matrix unit is not made faster by that unit.
    const double borrowed = machine_.pe.matrix.shares_vector_slot
                                ? std::max(run_.of(Vector).highest, run_.of(Special).highest)
                                : 0;
    add_resource(Matrix, Cause::Matrix, Stream::Units, "the matrix unit", "pe.matrix.rate",
                 run_.of(Matrix).highest - borrowed);
    Constraint& vector =
        add_resource(Vector, Cause::Vector, Stream::Units, "the vector unit", "pe.vector.rate");
    if (run_.time_in(PeState::Epilogue) > run_.time_in(PeState::Vector)) {
      vector.kind = "epilogue";
      vector.evidence += ", mostly with epilogues";
    }
    add_resource(Special, Cause::Special, Stream::Units, "the special-function unit",
                 "pe.vector.special_rate");
    add_resource(Scratchpad, Cause::Scratchpad, Stream::Units, "the scratchpad",
                 "pe.scratchpad.bandwidth", fullness(Cause::Scratchpad));
  }

  void add_ports() {
    const DmaSpec& dma = machine_.pe.dma;
    add_resource(ResourceKind::Scratchpad, Cause::FillPort, Stream::Data,
                 "the scratchpad's port for loads", "pe.scratchpad.fill_bandwidth",
                 fullness(Cause::FillPort));
    const bool by_threads = dma.thread_bandwidth && !loads_by_tma();
    Constraint& loads =
        add_resource(ResourceKind::LoadPort, Cause::LoadPort, Stream::Data, "the PE's load port",
                     by_threads ? "pe.dma.thread_bandwidth" : "pe.dma.bandwidth");
    loads.busy_both_ways =
        loads.busy + (dma.write_bandwidth ? 0 : run_.of(ResourceKind::StorePort).highest);
    // The port also takes a least time for each request, which a faster one would run into.
    const double request =
        dma.request.real() /
        (by_threads ? *dma.thread_bandwidth : dma.bandwidth).per_second(machine_.pe.clock);
    if (dma.request_interval && length(*dma.request_interval) > kHalf * request) {
      loads.changes.push_back({"pe.dma.request_interval", "x0.5", false});
    }
    add_resource(ResourceKind::StorePort, Cause::StorePort, Stream::Data, "the PE's store port",
                 dma.write_bandwidth ? "pe.dma.write_bandwidth" : "pe.dma.bandwidth");
  }

  void add_memories() {
    using enum ResourceKind;
    const Utilisation& memories = run_.of(Memory);
    const bool is_hot = memories.mean < kHotSpot * memories.highest;
    Constraint& memory = add_resource(
        Memory, Cause::Memory, Stream::Data,
        is_hot ? fmt::format("one memory ({})", memories.busiest) : "memory", "memory.bandwidth");
    memory.is_shared = !machine_.network.sliced();
    if (is_hot) {
      memory.evidence += fmt::format(" and the average one {}", percent_of_time(memories.mean));
    }
    // Atomic updates have a rate of their own at the same queues.
    const double updates = share(Cause::Updates);
    add_resource(Cache, Cause::Cache, Stream::Data, "L2", "cache.bandwidth",
                 run_.of(Cache).highest - (machine_.cache.halves ? 0 : updates))
        .is_shared = true;
    add_resource(CacheBridge, Cause::CacheBridge, Stream::Data, "the link between the halves of L2",
                 "cache.far_bandwidth", run_.of(CacheBridge).highest - updates)
        .is_shared = true;
  }

  // The critical path does not tell links apart, so the busiest stands for them.
  void add_links() {
    const double highest = run_.of(ResourceKind::Link).highest;
    if (highest < kWorthRouting) {
      return;
    }
    std::map<std::string, std::pair<double, const LinkUse*>> busiest;
    for (const LinkUse& use : run_.links) {
      for (const auto& [key, part] :
           rate_keys(topology(), topology().network.wiring().link(use.index))) {
        if (use.utilisation * part > busiest[key].first) {
          busiest[key] = {use.utilisation * part, &use};
        }
      }
    }
    const PeSet& pes = result_.kernel.program.pes;
    const int last_sip =
        topology().floorplan.pes[static_cast<std::size_t>(pes.pe(pes.size() - 1))].sip;
    const auto first =
        std::ranges::max_element(busiest, {}, [](const auto& entry) { return entry.second.first; });
    for (const auto& [key, entry] : busiest) {
      const auto [busy, use] = entry;
      if (use == nullptr) {
        continue;
      }
      std::string evidence = fmt::format(
          fmt::runtime(key.ends_with("buffer")
                           ? "a link ({}) has its buffer's credits in use {} of the time"
                           : "a link ({}) is busy {} of the time"),
          use->name, percent_of_time(busy));
      if (const double mean = mean_of_its_kind(topology(), run_.links, *use, last_sip);
          mean < kHotSpot * use->utilisation) {
        evidence += fmt::format(" and the average one of its kind {}", percent_of_time(mean));
      }
      // Links come in pairs.
      const auto back = std::ranges::find(run_.links, use->index ^ 1, &LinkUse::index);
      const double both_ways =
          use->utilisation + (back == run_.links.end() ? 0 : back->utilisation);
      found_.push_back({.kind = "link",
                        .evidence = std::move(evidence),
                        .changes = {{key, "x2"}},
                        .saving = key == first->first ? kHalf * share(Cause::Link) : 0,
                        .busy = busy,
                        .stream = Stream::Data,
                        .is_shared = key != "network.mesh.pe_bandwidth",
                        .busy_both_ways = busy * both_ways / use->utilisation});
    }
  }

  void add_atomics() {
    const ResourceKind queue = !machine_.has_cache()   ? ResourceKind::Memory
                               : machine_.cache.halves ? ResourceKind::CacheBridge
                                                       : ResourceKind::Cache;
    if (share(Cause::Updates) + share(Cause::UpdatesOfPage) > 0) {
      Constraint& updates = add_resource(queue, Cause::Updates, Stream::Data,
                                         "the queue of atomic updates", "atomics.bandwidth");
      updates.is_shared = true;
      // The links of pages carry the same updates, at a rate that this does not change.
      if (length(machine_.atomics.page_interval) > 0 && machine_.has_cache()) {
        updates.changes.push_back({"atomics.page_interval", "x0.5", false});
        updates.saving += kHalf * share(Cause::UpdatesOfPage);
      }
    }
    add_latency("synchronisation", "updates of the same lines take turns for",
                share(Cause::UpdatesOfLine),
                {{"atomics.line_interval", length(machine_.atomics.line_interval)}});
    add_latency("synchronisation", "fences take", share(Cause::Fence),
                {{"atomics.fence_latency", length(machine_.atomics.fence_latency)}});
  }

  Parts network_latencies() {
    Parts parts;
    const Wiring& wiring = topology().network.wiring();
    for (const LinkUse& use : run_.links) {
      add_latency_keys(topology(), wiring.link(use.index), use.bytes.real(), parts);
    }
    // Links of unlimited bandwidth keep no count.
    if (parts.empty()) {
      for (const Link& link : wiring.links) {
        add_latency_keys(topology(), link, 1, parts);
      }
    }
    return parts;
  }

  void add_trips() {
    const CacheSpec& cache = machine_.cache;
    const auto loaded = [&](Delay at_full_load, ResourceKind kind) {
      return length(at_full_load) * run_.of(kind).highest * run_.of(kind).highest;
    };
    Parts hit;
    if (machine_.has_cache()) {
      hit = {{"cache.latency", length(cache.latency)},
             {"cache.bandwidth", loaded(cache.loaded_latency, ResourceKind::Cache)}};
    }
    Parts miss = hit;
    miss["memory.latency"] = length(machine_.memory.latency);
    miss["memory.bandwidth"] = loaded(machine_.memory.loaded_latency, ResourceKind::Memory);
    miss["cache.far_latency"] = length(hit.empty() || !cache.halves ? Delay{} : cache.far_latency);
    Parts both = shared_out(share(Cause::MemoryTrip), miss);
    for (const auto& [key, time] : shared_out(share(Cause::CacheTrip), hit)) {
      both[key] += time;
    }
    add_latency("latency",
                hit.empty() ? "round trips to memory take" : "round trips to L2 and memory take",
                share(Cause::MemoryTrip) + share(Cause::CacheTrip), both);
    add_latency("latency", "round trips to the SRAM take", share(Cause::SramTrip),
                {{"network.sram.latency", length(machine_.network.sram.latency)}});
    add_latency("latency", "the DMA engine's own latency takes", share(Cause::CopyLatency),
                {{"pe.dma.tma_latency", loads_by_tma() ? length(machine_.pe.dma.tma_latency) : 0}});
    if (share(Cause::NetworkTrip) > kWorthRouting) {
      add_latency("latency", "the network's latency takes", share(Cause::NetworkTrip),
                  network_latencies());
    }
  }

  void add_limit(Cause cause, std::string key, const std::string& what, std::string to = "x2") {
    constexpr double kLeastShown = 0.01;
    found_.push_back(
        {"latency",
         share(cause) < kLeastShown
             ? fmt::format("{}, a limit that is {} used", what, percent_of_time(fullness(cause)))
             : fmt::format("{}, which leaves round trips exposed for {} of the time", what,
                           percent_of_time(share(cause))),
         {{std::move(key), std::move(to)}},
         std::min(share(cause), kHalf),
         fullness(cause),
         Stream::InFlight});
  }

  // A piece that is larger than the limit still flies, alone.
  std::string twice_what_flies(Bytes limit) const {
    Bytes piece;
    for (const CopySpec& copy : main_launch(result_).copies) {
      const Bytes box = result_.kernel.program.tensors[copy.tensor].bytes_of(copy.box.area());
      piece = std::max(
          piece, copy.kind == CopyKind::Load ? std::min(box, machine_.pe.dma.chunk) : Bytes(0));
    }
    return fmt::format("x{}", std::max<Count>(ceil_div(2 * piece.count(), limit.count()), 2));
  }

  void add_limits() {
    const DmaSpec& dma = machine_.pe.dma;
    if (dma.transfers) {
      add_limit(
          Cause::Transfers, "pe.dma.transfers",
          fmt::format("the DMA engine has only {} in flight", counted(*dma.transfers, "transfer")));
    }
    const bool by_threads = dma.thread_in_flight && !loads_by_tma();
    add_limit(Cause::BytesInFlight, by_threads ? "pe.dma.thread_in_flight" : "pe.dma.in_flight",
              "a PE has too few bytes in flight",
              twice_what_flies(by_threads ? *dma.thread_in_flight : dma.in_flight));
    add_limit(Cause::UpdatesInFlight,
              machine_.atomics.in_flight ? "atomics.in_flight" : "pe.dma.in_flight",
              "a PE has too few atomic updates in flight");
    const Kernel& kernel = result_.kernel;
    if (share(Cause::Slots) > 0 &&
        std::ranges::count(traits_of(workload_, *kernel.style, kernel.tiling).overrides,
                           "network.queue.slots") == 0) {
      add_limit(Cause::Slots, "network.queue.slots", "senders wait for the credits of free slots");
    }
  }

  void add_fixed_costs() {
    const PeSpec& pe = machine_.pe;
    double in_cycles = timed_cost_of(*result_.kernel.style) ? 0 : share(Cause::Stall);
    // The clock shortens all that is counted in cycles at once, and so is the better advice.
    const auto add = [&](std::string_view kind, std::string_view what, Cause cause,
                         const std::map<std::string, Delay>& delays) {
      Parts parts;
      for (const auto& [key, delay] : delays) {
        parts[key] = length(delay);
      }
      add_latency(kind, what, share(cause), parts);
      const bool all_in_cycles = std::ranges::all_of(delays, [](const auto& entry) {
        return entry.second.in_cycles || entry.second.amount == 0;
      });
      in_cycles += all_in_cycles ? share(cause) : 0;
    };
    add("synchronisation", "barriers take", Cause::Barrier,
        {{"pe.barrier_latency", pe.barrier_latency}, {"pe.handoff_latency", pe.handoff_latency}});
    add("vector", "too few warps issue vector work for", Cause::WarpInterval,
        {{"pe.vector.warp_interval", pe.vector.warp_interval}});
    add("overhead", "issuing copies takes", Cause::CopyIssue,
        {loads_by_tma() ? std::pair("pe.dma.tma_issue", pe.dma.tma_issue)
                        : std::pair("pe.dma.thread_issue", pe.dma.thread_issue)});
    const bool by_warps =
        std::ranges::count(main_launch(result_).mmas, MmaMethod::Async, &MmaSpec::method) == 0;
    if (pe.matrix.dataflow) {
      // A systolic array drains at the pace at which it multiplies.
      found_.front().saving += kHalf * share(Cause::MatrixTail);
    } else {
      add("latency", "waiting for MMAs to drain takes", Cause::MatrixTail,
          {by_warps ? std::pair("pe.matrix.warp_latency", pe.matrix.warp_latency)
                    : std::pair("pe.matrix.latency", pe.matrix.latency)});
    }
    found_.push_back({"overhead",
                      fmt::format("issuing instructions, barriers and other steps of so many "
                                  "cycles take {} of the time",
                                  percent_of_time(in_cycles)),
                      {{workload_.clock_mhz ? "workload.clock_mhz" : "pe.clock", "x2"}},
                      kHalf * in_cycles});
  }

  void add_launching() {
    const LaunchSpec& launch = machine_.launch;
    const Launch& main = main_launch(result_);
    const PeSet& pes = result_.kernel.program.pes;
    add_latency(
        "overhead", "launching takes", share(Cause::Launch),
        {{"launch.latency", length(launch.latency)},
         {"launch.cluster_latency", main.cluster_size > 1 ? length(launch.cluster_latency) : 0}});
    add_latency(
        "overhead", "starting blocks takes", share(Cause::BlockStart),
        {{"launch.block_latency", main.blocks() > pes.size() ? length(launch.block_latency) : 0},
         {"launch.jitter", length(launch.jitter)}});
    add_latency("overhead", "blocks wait their turn to start for", share(Cause::BlockInterval),
                {{"launch.block_interval", length(launch.block_interval)}});
    if (share(Cause::LaunchRoute) > kWorthRouting) {
      Parts parts{{"network.host.pe_cpu_latency", length(machine_.network.host.pe_cpu_latency)}};
      const Network& network = topology().network;
      for (const int link : network.launch_route(pes.pe(pes.size() - 1))) {
        add_latency_keys(topology(), network.wiring().link(link), 1, parts);
      }
      add_latency("overhead", "a launch's way from the host takes", share(Cause::LaunchRoute),
                  parts);
    }
  }

  const Machine& machine_;
  const Workload& workload_;
  const Result& result_;
  const Statistics& run_;
  std::optional<Topology> topology_;
  std::vector<Constraint> found_;
};

}  // namespace

std::vector<Constraint> constraints_of_machine(const Machine& machine, const Workload& workload,
                                               const Result& result) {
  return MachineConstraints(machine, workload, result).find();
}

}  // namespace tilesim
