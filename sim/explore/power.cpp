#include "sim/explore/power.hpp"

#include <boost/math/tools/roots.hpp>
#include <cmath>

namespace tilesim {
namespace {

// A cap never takes the clock below this part of its highest.
constexpr double kLowestRatio = 0.1;
constexpr int kClockBits = 24;
// So small a part of the energy moves a capped clock by about 0.3%.
constexpr double kNegligibleEnergy = 0.01;

// The highest voltage belongs to this clock, and to any above it.
Frequency matrix_clock(const PeSpec& pe) {
  return pe.clock * pe.throttle.matrix_ratio;
}

// The power of one run's work, were it done in another time and at another clock.
class PowerModel {
 public:
  PowerModel(const Topology& topology, const Program& program, const Statistics& run)
      : machine_(topology.machine), run_(run), work_(energy_of_work(topology, program, run)) {
    const auto last_pe = static_cast<std::size_t>(program.pes.pe(program.pes.size() - 1));
    boards_ = topology.floorplan.pes[last_pe].sip + 1;
    leakage_ = topology.prices.leakage * boards_;
  }

  BoardPower as_run() const {
    const std::optional<Power>& limit = machine_.power.limit;
    const PowerBreakdown parts = at(clock());
    return {parts.total(), limit ? std::optional(*limit * boards_) : std::nullopt, false, parts};
  }

  // For a run that is above the limit. Absent if it would be even at the lowest clock.
  std::optional<Frequency> clock_at(Power limit) const {
    const auto excess = [&](double hertz) { return (at(Frequency(hertz)).total() - limit).real(); };
    const double lowest = kLowestRatio * clock().real();
    if (excess(lowest) >= 0) {
      return std::nullopt;
    }
    return Frequency(
        boost::math::tools::bisect(excess, lowest, clock().real(),
                                   boost::math::tools::eps_tolerance<double>(kClockBits))
            .first);
  }

 private:
  Frequency clock() const { return Frequency(run_.cycles.real() / seconds(run_.time)); }

  // A slower clock stretches the PEs' own work. That first fills the time in which they waited for
  // a busy memory; waits for an idle one are latency, and stay.
  double seconds_at(Frequency other) const {
    const double holding = 1 - run_.time_in(PeState::Idle);
    const double waiting = holding > 0 ? run_.time_in(PeState::DataWait) / holding : 0;
    const double stretch = (1 - waiting) * clock().real() / other.real() +
                           waiting * (1 - run_.of(ResourceKind::Memory).highest);
    return seconds(run_.time) * std::max(stretch, 1.0);
  }

  PowerBreakdown at(Frequency other) const {
    const PowerSpec& spec = machine_.power;
    const double time = seconds_at(other);
    const double voltage = std::pow(std::min(other.real() / matrix_clock(machine_.pe).real(), 1.0),
                                    spec.voltage_exponent);
    PowerBreakdown parts = work_.times<Power>(voltage * voltage / time);
    parts[EnergyPart::Leakage] = leakage_ * (voltage * voltage);
    // These have supplies of their own.
    for (const EnergyPart part :
         {EnergyPart::Memory, EnergyPart::DieLinks, EnergyPart::SipLinks, EnergyPart::HostLinks}) {
      parts[part] = Power(work_[part].real() / time);
    }
    return parts;
  }

  const Machine& machine_;
  const Statistics& run_;
  EnergyBreakdown work_;
  double boards_ = 1;
  Power leakage_;
};

std::optional<PoweredRun> run_once(const Topology& topology, const Program& program,
                                   const RunOptions& options) {
  std::optional<Statistics> statistics = run_engine(topology, program, options);
  if (!statistics) {
    return std::nullopt;
  }
  const BoardPower power = PowerModel(topology, program, *statistics).as_run();
  const Time time = statistics->time;
  return PoweredRun{std::move(*statistics), power, time};
}

// The most that writing back what an equal run left in the caches would add to a run's energy.
double write_back_share(const Topology& topology, const Statistics& run, const BoardPower& power) {
  const Traffic& traffic = run.traffic;
  const Bytes dirty =
      std::min(topology.machine.cache.capacity * topology.floorplan.memories, traffic.stored);
  const Bytes moved = std::max(traffic.memory_read + traffic.memory_written, Bytes(1));
  return dirty.real() / moved.real() * power.parts[EnergyPart::Memory].real() / power.mean.real();
}

// For a run at the clock that just meets its limit.
PoweredRun at_limit(PoweredRun run) {
  const BoardPower& simulated = run.power;
  const Power limit = simulated.limit.value_or(simulated.mean);
  run.power = {limit, limit, true, simulated.parts.times(limit.real() / simulated.mean.real())};
  return run;
}

// The droop of a burst is over within milliseconds, so it has no part in a sustained run.
Frequency steady_clock(const PeSpec& pe, const Program& program) {
  const Count working_pes = std::min<Count>(program.launches.front().blocks(), program.pes.size());
  const bool multiplies = program.padded_flops > 0 && working_pes >= pe.throttle.matrix_pes;
  return multiplies ? matrix_clock(pe) : pe.clock;
}

}  // namespace

std::optional<PoweredRun> run_powered(const Topology& topology, const Program& program,
                                      RunOptions options) {
  const PowerSpec& spec = topology.machine.power;
  if (!options.back_to_back || options.pinned_clock || !spec.limit) {
    return run_once(topology, program, options);
  }
  const Frequency highest = steady_clock(topology.machine.pe, program);
  options.pinned_clock = highest;
  // The pass that fills the caches stands for the first timed one, unless write-backs tell them
  // apart.
  std::optional<Frequency> foreseen;
  options.clock_after = [&](const Statistics& earlier) {
    const PowerModel model(topology, program, earlier);
    const BoardPower power = model.as_run();
    const bool is_capped = power.limit && power.mean > *power.limit &&
                           write_back_share(topology, earlier, power) <= kNegligibleEnergy;
    foreseen = is_capped ? model.clock_at(*power.limit) : std::nullopt;
    return foreseen.value_or(highest);
  };
  std::optional<PoweredRun> first = run_once(topology, program, options);
  if (first && foreseen) {
    return at_limit(std::move(*first));
  }
  if (!first || !first->power.limit || first->power.mean <= *first->power.limit) {
    return first;
  }
  const std::optional<Frequency> settled =
      PowerModel(topology, program, first->statistics).clock_at(*first->power.limit);
  options.pinned_clock = settled.value_or(highest * kLowestRatio);
  options.clock_after = nullptr;
  std::optional<PoweredRun> capped = run_once(topology, program, options);
  if (capped) {
    capped->longest_pass = std::max(capped->longest_pass, first->longest_pass);
  }
  return capped && settled ? at_limit(std::move(*capped)) : capped;
}

}  // namespace tilesim
