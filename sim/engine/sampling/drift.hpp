#pragma once

#include <deque>
#include <valarray>
#include <vector>

#include "sim/engine/sampling/sampled_work.hpp"

namespace tilesim {

// How lanes, which each take one item after another, drift apart. What blocks share in a cache
// depends on that, so it must go on through the work that is left out. Times are in picoseconds.
class Drift {
 public:
  Drift(std::size_t lanes, Time now)
      : lanes_(lanes, {0, real(now.count())}), measured_(lanes_), lags_(lanes) {}

  void begin_item(std::size_t lane, Time now) {
    Lane& own = lanes_[lane];
    own = {own.items + 1, real(now.count())};
  }
  // To be called after whole waves, now and then.
  void measure(double waves);

  // Items of unequal lengths shuffle the lanes that share them, far more than any drift does. If
  // their lengths have a period, gaps of whole periods leave that shuffle as it is.
  void shuffle(std::optional<Count> period) { shuffle_ = period; }

  // How far apart the lanes have come, in items.
  double spread() const { return spreads_.empty() ? 0 : spreads_.back().size / pace_; }
  bool is_in_step() const;
  bool have_all_moved(Time since) const;
  // Whether their spread would change markedly over so many waves to come.
  bool grows(double waves, const std::vector<Strand>& strands) const;
  // The items that each strand would take in a wave.
  std::vector<double> speeds(double waves, const std::vector<Strand>& strands) const;

  struct Omission {
    Count items = 0;
    // Those that the items would have set.
    std::vector<Count> locks{};
    // The longest of the lanes' delays, in whole waves.
    Count delay = 0;
  };

  // Each strand loses the items that it would take in so many waves, and what its lanes would still
  // be behind by becomes a delay. It leaves nothing out if the work cannot lose them.
  Omission leave_out(SampledWork& work, Count waves);

 private:
  struct Lane {
    double items = 0;
    double latest = 0;
  };

  struct Spread {
    double waves;
    double size;
  };

  static Lane mean_of(const std::vector<Lane>& lanes);
  // How far each lane would fall behind in so many waves.
  std::valarray<double> lags_after(double waves) const;
  // The time that each lane would take for an item.
  std::vector<double> paces(double waves, const std::vector<Strand>& strands) const;

  std::vector<Lane> lanes_;
  // As they were when they were last measured, and the waves that this came after the time before.
  std::vector<Lane> measured_;
  double stretch_ = 0;
  double pace_ = 1;
  // How far each lane has fallen behind the mean.
  std::valarray<double> lags_;
  // Between the latest measurements: how far each lane fell behind in a wave.
  std::deque<std::valarray<double>> slips_;
  bool follows_gap_ = false;
  std::optional<Count> shuffle_;
  // From half-way to now.
  std::deque<Spread> spreads_;
};

}  // namespace tilesim
