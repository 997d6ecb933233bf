#pragma once

#include <deque>
#include <span>
#include <valarray>
#include <vector>

#include "sim/engine/sampling/sampled_work.hpp"

namespace tilesim {

// How lanes, which each take one item after another, drift apart. What blocks share in a cache
// depends on that, so it must go on through the work that is left out. Times are in picoseconds.
class Drift {
 public:
  explicit Drift(std::size_t lanes) : lanes_(lanes), origins_(lanes) {}

  void begin_item(std::size_t lane, Time now) {
    Lane& own = lanes_[lane];
    own = {own.items + 1, real(now.count())};
  }
  // To be called after whole waves, now and then.
  void measure(double waves);

  bool is_in_step() const;
  // The time that each lane would take for an item, over so many waves to come.
  std::vector<double> paces(double waves, const std::vector<Strand>& strands) const;
  // A lane is that much further behind than its times show.
  void add_unseen_lag(std::size_t lane, double lag) { origins_[lane] -= lag; }

 private:
  struct Lane {
    double items = 0;
    double latest = 0;
  };

  struct Spread {
    double waves;
    double size;
  };

  std::vector<Lane> lanes_;
  // The mean of all lanes, when they were last measured.
  Lane mean_;
  double pace_ = 1;
  // How far each lane is behind the mean, and how far it was at first.
  std::valarray<double> lags_;
  std::valarray<double> origins_;
  // From half-way to now.
  std::deque<Spread> spreads_;
};

// The pace of lanes that share their work.
double joint_pace(std::span<const double> paces);

}  // namespace tilesim
