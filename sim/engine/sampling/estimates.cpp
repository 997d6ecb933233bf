#include "sim/engine/sampling/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilesim {
namespace {

constexpr std::array kTrafficCounters{std::pair{Counter::MemoryRead, &Traffic::memory_read},
                                      std::pair{Counter::MemoryWritten, &Traffic::memory_written},
                                      std::pair{Counter::Loaded, &Traffic::loaded},
                                      std::pair{Counter::Stored, &Traffic::stored},
                                      std::pair{Counter::CacheRead, &Traffic::cache_read},
                                      std::pair{Counter::Missed, &Traffic::missed}};

// Replaces each statistic that is not among the totals with what `change` makes of its key and its
// amount, and makes the run last until `time`. A share's amount is in seconds.
template <class Change>
void change_amounts(Statistics& run, Time time, const Change& change) {
  constexpr Count kFirstCause = 1 << 10;
  constexpr Count kFirstLink = 1 << 11;
  Count key = 0;
  const auto share = [&](double& part) {
    part = std::clamp(change(key++, part * seconds(run.time)) / seconds(time), 0.0, 1.0);
  };
  const auto bytes = [&](Bytes& amount) {
    amount = Bytes(std::llround(change(key++, amount.real())));
  };
  std::ranges::for_each(run.pe_time, share);
  for (Utilisation& use : run.utilisation) {
    share(use.mean);
    share(use.highest);
  }
  run.cycles = Cycles(change(key++, run.cycles.real()));
  bytes(run.traffic.scratchpad);
  bytes(run.traffic.sram);
  for (auto& [cause, fullness] : run.fullness) {
    key = kFirstCause + static_cast<Count>(cause);
    share(fullness);
  }
  for (LinkUse& link : run.links) {
    key = kFirstLink + 2 * Count{link.index};
    share(link.utilisation);
    bytes(link.bytes);
  }
  run.time = time;
}

}  // namespace

Budgeted budgeted(const Counters& counters) {
  return {counters[Counter::Time], counters[Counter::MemoryRead] + counters[Counter::MemoryWritten],
          counters[Counter::Loaded] + counters[Counter::CacheRead]};
}

Budgeted doubt_limit() {
  return {0.006, 0.009, 0.025};
}

Estimates::Estimates(const Timeline& timeline, const RunContext& context,
                     std::function<Statistics()> so_far)
    : timeline_(timeline), context_(context), so_far_(std::move(so_far)) {}

Counters Estimates::totals() const {
  Counters totals = left_out_;
  totals[Counter::Time] += real(timeline_.now().count());
  for (const auto& [total, bytes] : kTrafficCounters) {
    totals[total] += (context_.memory.traffic().*bytes).real();
  }
  totals[Counter::Flops] += context_.issued_flops;
  totals[Counter::Mmas] += real(context_.mmas);
  totals[Counter::Moves] += real(context_.moves);
  totals[Counter::CacheFills] += context_.memory.cache_fills();
  return totals;
}

void Estimates::add(const Counters& part, const Budgeted& doubt, const Counters& rest) {
  left_out_ += part;
  doubt_ += doubt;
  const Time now = picoseconds(totals()[Counter::Time]);
  if (Budgeted(doubt_ - doubt_limit() * budgeted(totals() + rest)).max() > 0) {
    throw Unsteady(now);
  }
  timeline_.check_limit(now);
  by_launch_.back() += picoseconds(part[Counter::Time]);
}

void Estimates::add_time_like(const Statistics& from, const Statistics& to, double picoseconds) {
  const double repeats = picoseconds / real(std::max(to.time - from.time, Time(1)).count());
  const auto add_amounts = [&](Statistics moment, double weight) {
    change_amounts(moment, moment.time, [&](Count key, double amount) {
      amounts_[key] += weight * amount;
      return amount;
    });
  };
  add_amounts(to, repeats);
  add_amounts(from, -repeats);
}

void Estimates::complete(Statistics& statistics, const Program& program) const {
  if (amounts_.empty()) {
    return;
  }
  for (std::size_t launch = 0; launch < statistics.launch_times.size(); ++launch) {
    statistics.launch_times[launch] += by_launch_[launch];
    statistics.skipped += by_launch_[launch];
  }
  change_amounts(statistics, statistics.time + statistics.skipped, [&](Count key, double amount) {
    const auto added = amounts_.find(key);
    return amount + (added == amounts_.end() ? 0 : added->second);
  });
  // PEs run a little ahead of the simulation, so a sample's states need not sum to its length.
  const double sum = std::reduce(statistics.pe_time.begin(), statistics.pe_time.end());
  for (double& share : statistics.pe_time) {
    share /= sum;
  }
  std::ranges::stable_sort(statistics.links, std::greater(), &LinkUse::utilisation);
  for (const auto& [total, bytes] : kTrafficCounters) {
    statistics.traffic.*bytes += Bytes(std::llround(left_out_[total]));
  }
  // The program's own count is exact, unless arrays pad its MMAs or atomics steer its loops.
  constexpr double kAgreement = 0.01;
  const double estimated = statistics.issued_flops + left_out_[Counter::Flops];
  const bool is_counted = std::abs(estimated - program.padded_flops) < kAgreement * estimated;
  statistics.issued_flops = is_counted ? program.padded_flops : estimated;
  statistics.mmas = std::llround((real(statistics.mmas) + left_out_[Counter::Mmas]) *
                                 (is_counted ? program.padded_flops / estimated : 1));
}

}  // namespace tilesim
