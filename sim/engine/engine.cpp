#include "sim/engine/engine.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "sim/base/errors.hpp"
#include "sim/engine/dispatcher.hpp"
#include "sim/engine/network/messenger.hpp"
#include "sim/engine/network/multicaster.hpp"
#include "sim/program/work_gauge.hpp"

namespace tilesim {
namespace {

constexpr Count kStepsPerReport = 2048;

// A smaller program is not even watched.
constexpr double kFewestStepsSampled = 1 << 13;
// By how much the start of sampling is put off after each failure.
constexpr int kPatience = 8;
// Queues forget a disturbance within so many round trips to memory.
constexpr int kSettlingTrips = 32;

std::vector<TileCache> make_caches(const Topology& topology) {
  const Machine& machine = topology.machine;
  if (!machine.has_cache()) {
    return {};
  }
  const Bytes usable(std::llround(machine.cache.capacity.real() * machine.cache.usable));
  return {static_cast<std::size_t>(topology.floorplan.memories), TileCache(usable)};
}

Count pes_in_used_sips(const Topology& topology, const PeSet& pes) {
  const std::vector<PeSite>& sites = topology.floorplan.pes;
  const int last_sip = sites[static_cast<std::size_t>(pes.pe(pes.size() - 1))].sip;
  return std::ssize(sites) / topology.machine.sip.count * (last_sip + 1);
}

// Of a tensor that is larger than a cache, only the end is written there.
void leave_dirty(const Tensor& tensor, TensorId id, const RunContext& context,
                 std::vector<TileCache>& caches) {
  const Extent extent = tensor.extent;
  const Count size = tensor.batch * extent.area();
  const Count fitting = context.machine.cache.capacity.count() * 8 / tensor.element().count();
  for (Count first = std::max<Count>(size - fitting, 0); first < size;) {
    const Count line = first / extent.columns;
    Offset at{line % extent.rows, first % extent.columns};
    Count rows = at.column == 0 ? extent.rows - at.row : 1;
    while (at.column < extent.columns) {
      const Piece piece = context.addresses.piece(id, line / extent.rows, at,
                                                  {rows, extent.columns - at.column}, 0);
      TileCache& cache = caches[static_cast<std::size_t>(piece.memory)];
      TileCache::Tile& tile = cache.touch(piece.key);
      cache.hold(tile, {piece.in_granule.row, tensor.bytes_of(piece.in_granule.column).count(),
                        piece.extent.rows, tensor.bytes_of(piece.extent.columns).count()});
      tile.dirty = true;
      cache.resize_newest(tile.held);
      at.column += piece.extent.columns;
      rows = piece.extent.rows;
    }
    first = (line + rows) * extent.columns;
  }
}

// An observer is shown the idle ones too.
std::vector<int> simulated_members(const Machine& machine, const Program& program,
                                   const Symmetry& symmetry, const RunOptions& options) {
  if (options.observer == nullptr) {
    return Dispatcher::busy_members(machine, program, symmetry);
  }
  std::vector<int> all(static_cast<std::size_t>(program.pes.size()));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::function<bool(const Milestone&)> in_untimed_pass(
    const std::function<bool(const Milestone&)>& gives_up) {
  if (!gives_up) {
    return {};
  }
  return [&gives_up](Milestone at) {
    at.is_certain = false;
    return gives_up(at);
  };
}

// One timed pass over a program. It leaves nothing out before `sampled_from`.
class Simulation {
 public:
  Simulation(const Topology& topology, const Program& program, const RunOptions& options,
             const Symmetry& symmetry, LaunchDelays& delays, std::vector<TileCache>& caches,
             Time sampled_from)
      : topology_(topology),
        program_(program),
        deadline_(options.deadline),
        pinned_clock_(options.pinned_clock),
        progress_(options.progress),
        gives_up_(options.gives_up),
        members_(simulated_members(topology.machine, program, symmetry, options)),
        timeline_(static_cast<int>(members_.size()) + 2),
        context_{topology.machine,
                 AddressMap(topology, program, symmetry.corners),
                 MemorySystem(topology, program.pes, members_, caches),
                 Clock(topology.machine, program, pes_in_used_sips(topology, program.pes),
                       options.pinned_clock),
                 CriticalPath(static_cast<int>(members_.size())),
                 options.observer,
                 program.pes.sips() > 1},
        mirror_(context_, program, symmetry, pes_),
        sampling_{timeline_,
                  {timeline_, context_, [this] { return statistics(); }},
                  std::max(context_.clock.steady_from(), sampled_from),
                  std::max(context_.clock.settling(),
                           context_.memory.round_trip(members_.front()) * kSettlingTrips),
                  [this](Count lock) { Pe::set_lock(context_.locks[lock], {timeline_.now()}); }},
        dispatcher_("dispatcher", timeline_, context_, program, pes_, mirror_, delays,
                    sampled_from < kNever ? &sampling_ : nullptr),
        messenger_("messenger", timeline_, static_cast<int>(members_.size()) + 1, context_,
                   program) {
    for (int rank = 1; const int member : members_) {
      pes_.emplace_back(fmt::format("pe{}", member).c_str(), timeline_, context_, member, rank++);
    }
    for (TensorId id{0}; id.index < program.tensors.size() && !caches.empty(); ++id.index) {
      if (program.tensors[id].dirty && program.tensors[id].home == Home::Memory) {
        leave_dirty(program.tensors[id], id, context_, caches);
      }
    }
    if (program.is_checked) {
      context_.sources.emplace();
    }
    if (topology.machine.network.multicast) {
      context_.multicaster = &multicaster_.emplace(context_, program);
    }
    context_.on_epoch = [this] { start_epoch(); };
  }

  // Leaves the caches as launch after launch of the program does.
  std::optional<Statistics> warm_up() {
    context_.memory.read_from_both_halves();
    return run();
  }

  std::optional<Statistics> run() {
    timeline_.run();
    while (!timeline_.halted() && multicaster_ && multicaster_->stop_waiting(timeline_.now())) {
      mirror_.check_no_twins();
      timeline_.run();
    }
    if (timeline_.halted()) {
      return std::nullopt;
    }
    if (!dispatcher_.finished()) {
      // A role may wait for rounds that another has leapt over.
      if (sampling_.has_left_out) {
        throw Unsteady(kNever);
      }
      // The report names all who wait.
      mirror_.check_no_twins();
      throw Deadlock(dispatcher_.describe_deadlock(topology_.floorplan) +
                     messenger_.describe_deadlock());
    }
    tell_observer();
    Statistics result = statistics();
    sampling_.estimates.complete(result, program_);
    result.critical_path = context_.path.shares(result.launch_times);
    if (context_.sources) {
      result.sources = context_.sources->shares(program_);
    }
    return result;
  }

 private:
  void tell_observer() const {
    if (context_.observer != nullptr) {
      const Time now = timeline_.now();
      const Traffic served = context_.memory.served_by(now);
      context_.observer->totals_reach(
          {context_.clock.elapsed(now), served.memory_read + served.memory_written,
           served.cache_read},
          now);
    }
  }

  void start_epoch() {
    tell_observer();
    const Time now = timeline_.now();
    context_.next_epoch = now + Clock::kEpoch;
    if (const ThrottleSpec& throttle = topology_.machine.pe.throttle; throttle.droop > 0) {
      const Time memory_busy =
          throttle.memory_weight > 0 ? context_.memory.mean_memory_busy() : Time{};
      context_.clock.start_epoch(now, context_.memory.traffic(), memory_busy);
    } else if (context_.has_several_sips && throttle.matrix_ratio != 1) {
      context_.clock.retune(now);
    }
    mirror_.check_addresses();
    if (context_.path.is_due(now)) {
      context_.path.sum_up(latest_moments(pes_), now);
    }
    const Counters& left_out = sampling_.estimates.left_out();
    gauge_.note(dispatcher_.launch_times().size(),
                context_.mmas + std::llround(left_out[Counter::Mmas]),
                context_.moves + std::llround(left_out[Counter::Moves]));
    if (progress_ && context_.mmas + context_.moves >= last_report_ + kStepsPerReport) {
      last_report_ = context_.mmas + context_.moves;
      progress_(gauge_.of_program());
    }
    if (is_too_late(now + picoseconds(left_out[Counter::Time]))) {
      timeline_.halt();
    }
  }

  bool is_too_late(Time now) {
    // What was left out may yet be corrected, or be simulated after all.
    const bool is_certain = !sampling_.has_left_out;
    if (deadline_ != kNever &&
        seconds(timeline_.now()) + (is_certain ? least_seconds_left() : 0) > seconds(deadline_)) {
      return true;
    }
    return gives_up_ &&
           gives_up_({now, dispatcher_.launch_times().size(), dispatcher_.dispatched(),
                      gauge_.of_launch(), context_.memory.traffic().memory_read, is_certain});
  }

  // The MMAs still to be issued, spread perfectly over all PEs at the fastest clock.
  double least_seconds_left() const {
    if (context_.mmas == 0) {
      return 0;
    }
    const double peak = topology_.machine.matrix_rate(program_.compute_dtype) *
                        context_.clock.fastest().real() * program_.pes.size();
    return std::max(real(program_.useful_flops) - context_.issued_flops, 0.0) / peak;
  }

  Bytes scratchpad_traffic() const {
    const PeSpec& pe = topology_.machine.pe;
    const Bandwidth fill = pe.scratchpad.fill_bandwidth.value_or(Bandwidth{});
    return Bytes(
        std::llround(context_.scratchpad_work.real() * pe.scratchpad.bandwidth.per_cycle(pe.clock) +
                     context_.fill_work.real() * fill.per_cycle(pe.clock)));
  }

  Statistics statistics() const {
    Statistics result;
    result.time = timeline_.now();
    result.cycles = context_.clock.elapsed(result.time);
    result.pinned_clock = pinned_clock_;
    result.launch_times = dispatcher_.launch_times();
    result.traffic = context_.memory.traffic();
    result.traffic.scratchpad += scratchpad_traffic();
    result.issued_flops = context_.issued_flops;
    result.mmas = context_.mmas;
    result.activations = timeline_.activations();
    tally(mirror_.usage(result.time), topology_, program_.pes, result);
    return result;
  }

  const Topology& topology_;
  const Program& program_;
  Time deadline_;
  std::optional<Frequency> pinned_clock_;
  Progress progress_;
  Count last_report_ = 0;
  std::function<bool(const Milestone&)> gives_up_;
  WorkGauge gauge_{program_};
  std::vector<int> members_;
  // Modules must be made after the timeline, and destroyed before it.
  Timeline timeline_;
  RunContext context_;
  std::deque<Pe> pes_;
  Mirror mirror_;
  SamplingContext sampling_;
  Dispatcher dispatcher_;
  Messenger messenger_;
  std::optional<Multicaster> multicaster_;
};

// The passes over a program, with the caches that they hand on.
class Passes {
 public:
  Passes(const Topology& topology, const Program& program, const Symmetry& symmetry,
         LaunchDelays& delays, bool is_exact)
      : topology_(topology),
        program_(program),
        symmetry_(symmetry),
        delays_(delays),
        caches_(make_caches(topology)),
        sampled_from_(is_exact || program.steps < kFewestStepsSampled ? kNever : Time::zero()) {}

  std::optional<Statistics> run(RunOptions options) {
    if ((options.warm || options.back_to_back) && !caches_.empty()) {
      const std::optional<Statistics> before =
          pass({.pinned_clock = options.pinned_clock,
                .progress = part_of(options.progress, 0, 0.5),
                .gives_up = in_untimed_pass(options.gives_up)},
               options.warm ? &Simulation::warm_up : &Simulation::run);
      if (!before) {
        return std::nullopt;
      }
      std::ranges::for_each(
          caches_, options.warm ? &TileCache::restart_time : &TileCache::fill_with_stale_tiles);
      options.progress = part_of(options.progress, 0.5, 1);
      if (options.clock_after) {
        options.pinned_clock = options.clock_after(*before);
      }
    }
    return pass(options, &Simulation::run);
  }

 private:
  // If a sample fails its check, the pass starts again.
  std::optional<Statistics> pass(const RunOptions& options,
                                 std::optional<Statistics> (Simulation::*go)()) {
    const std::vector<TileCache> at_start =
        sampled_from_ < kNever ? caches_ : std::vector<TileCache>();
    for (;; caches_ = at_start) {
      try {
        Simulation simulation(topology_, program_, options, symmetry_, delays_, caches_,
                              sampled_from_);
        return (simulation.*go)();
      } catch (const Unsteady& unsteady) {
        // A later start makes longer windows, which is often enough. All the attempts that fail
        // cost little more than one exact run.
        sampled_from_ = unsteady.until == kNever
                            ? kNever
                            : std::max(unsteady.until / kPatience, sampled_from_ * kPatience);
      }
    }
  }

  const Topology& topology_;
  const Program& program_;
  const Symmetry& symmetry_;
  LaunchDelays& delays_;
  std::vector<TileCache> caches_;
  Time sampled_from_;
};

}  // namespace

std::optional<Statistics> run_engine(const Topology& topology, const Program& program,
                                     const RunOptions& options) {
  LaunchDelays delays(topology);
  const bool is_exact = options.exact || options.observer != nullptr;
  const std::vector<Symmetry> ways =
      find_symmetries(topology, program, delays, is_exact, options.warm || options.back_to_back);
  for (auto way = ways.begin();;) {
    try {
      return Passes(topology, program, *way, delays, is_exact).run(options);
    } catch (const TwinsDiffer&) {
      // The last way has no twins.
      ++way;
    }
  }
}

}  // namespace tilesim
