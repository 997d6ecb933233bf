#include "sim/explore/race.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <utility>

#include "sim/explore/cells.hpp"
#include "sim/explore/worker_pool.hpp"

namespace tilesim {
namespace {

// A projection that is no further above the time can cost the winner no more than this.
constexpr double kHarmlessExcess = 1.003;

// The best times so far.
class Podium {
 public:
  explicit Podium(RaceRules rules) : rules_(rules) {}

  void add(Time time) {
    times_.push(time);
    if (std::ssize(times_) > rules_.places) {
      times_.pop();
    }
  }

  Time cutoff() const {
    return std::min(std::ssize(times_) < rules_.places ? kNever : times_.top(), rules_.deadline);
  }

 private:
  RaceRules rules_;
  std::priority_queue<Time> times_;
};

std::string packed_attempt(const Attempt& attempt) {
  return packed_line({std::to_string(static_cast<int>(attempt.fate)),
                      std::to_string(attempt.time.count()),
                      std::to_string(attempt.projected.count()), attempt.details});
}

Attempt unpacked_attempt(const std::string& line) {
  const std::vector<std::string> fields = unpacked_line(line);
  return {static_cast<Fate>(std::stoi(fields[0])), Time(std::stoll(fields[1])),
          Time(std::stoll(fields[2])), fields[3]};
}

// The likeliest first. Those with the very same guess are alike, so the second of them waits for
// the first of all others, which find a good cutoff sooner.
std::vector<std::size_t> order_of_attempts(const std::vector<Entrant>& entrants) {
  std::map<Time, Count> seen;
  std::vector<std::pair<Count, Time>> keys;
  keys.reserve(entrants.size());
  for (const Entrant& entrant : entrants) {
    keys.emplace_back(seen[entrant.likely]++, entrant.likely);
  }
  std::vector<std::size_t> order(entrants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return keys[index]; });
  return order;
}

class Race {
 public:
  Race(const std::vector<Entrant>& entrants, RaceRules rules, const Workers& workers,
       const Attempter& attempt)
      : entrants_(entrants),
        rules_(rules),
        workers_(workers),
        attempt_(attempt),
        order_(order_of_attempts(entrants)),
        is_projected_(entrants.size()),
        placings_(entrants.size()),
        overall_(rules),
        references_(rules) {
    for (std::size_t turn = 0; turn < order_.size(); ++turn) {
      is_projected_[order_[turn]] = rules.projections != Projections::Ignored &&
                                    !is_favourite(turn) && !entrants[order_[turn]].quick;
    }
  }

  std::vector<Placing> run() && {
    run(order_);
    const bool runs_again = rules_.projections == Projections::Checked && has_misled();
    judge_all();
    if (runs_again) {
      run_again_strictly();
      judge_all();
    }
    return std::move(placings_);
  }

 private:
  bool is_favourite(std::size_t turn) const {
    return rules_.projections == Projections::Checked && std::cmp_less(turn, rules_.places);
  }

  void run(const std::vector<std::size_t>& order) {
    attempt_all(order);
    // These might have been given up before they failed, had their turn come later.
    std::vector<std::size_t> early_failures;
    std::ranges::copy_if(order, std::back_inserter(early_failures), [&](std::size_t index) {
      return placings_[index].fate == Fate::Failed && placings_[index].cutoff != cutoff_of(index);
    });
    attempt_all(early_failures);
  }

  void attempt_all(const std::vector<std::size_t>& order) {
    const auto brief = [&](std::size_t turn) {
      const std::size_t index = order[turn];
      placings_[index].cutoff = cutoff_of(index);
      return std::to_string(placings_[index].cutoff.count());
    };
    const auto job = [&](std::size_t turn, const std::string& cutoff_text) {
      const std::size_t index = order[turn];
      const Time cutoff(std::stoll(cutoff_text));
      return packed_attempt(
          entrants_[index].least > cutoff
              ? Attempt{Fate::RuledOut}
              : attempt_(index, entrants_[index].quick ? kNever : cutoff,
                         is_projected_[index] ? Projections::Trusted : Projections::Ignored));
    };
    run_jobs(workers_, order.size(), brief, job,
             [&](std::size_t turn, const std::optional<std::string>& line) {
               static_cast<Attempt&>(placings_[order[turn]]) =
                   line ? unpacked_attempt(*line) : Attempt{Fate::Crashed};
               enter_on_podium(order[turn]);
             });
  }

  // Only those count that finish with any workers.
  bool has_misled() const {
    for (std::size_t turn = 0; turn < order_.size(); ++turn) {
      const Placing placing = is_favourite(turn) ? placings_[order_[turn]] : judged(order_[turn]);
      if (placing.fate == Fate::Finished &&
          placing.projected > scaled(placing.time, kHarmlessExcess)) {
        return true;
      }
    }
    return false;
  }

  void run_again_strictly() {
    std::vector<std::size_t> given_up;
    overall_ = references_ = Podium(rules_);
    for (const std::size_t index : order_) {
      if (is_projected_[index] && placings_[index].fate == Fate::GivenUp) {
        given_up.push_back(index);
      }
      is_projected_[index] = false;
      enter_on_podium(index);
    }
    run(given_up);
  }

  void judge_all() {
    for (std::size_t index = 0; index < placings_.size(); ++index) {
      placings_[index] = judged(index);
    }
  }

  Placing judged(std::size_t index) const {
    const Entrant& entrant = entrants_[index];
    const Time cutoff = cutoff_of(index);
    Placing placing = placings_[index];
    if (entrant.least > cutoff) {
      placing = {{Fate::RuledOut}};
    } else if (placing.fate == Fate::Finished && score_of(index) > cutoff && !entrant.quick) {
      placing = {{Fate::GivenUp}};
    }
    placing.cutoff = cutoff;
    return placing;
  }

  Time cutoff_of(std::size_t index) const {
    return (entrants_[index].reference ? references_ : overall_).cutoff();
  }

  // The lowest cutoff that it would have survived, whatever its bound and its projections say.
  Time score_of(std::size_t index) const {
    const Placing& placing = placings_[index];
    return std::max(
        {placing.time, entrants_[index].least, is_projected_[index] ? placing.projected : Time{}});
  }

  void enter_on_podium(std::size_t index) {
    if (placings_[index].fate == Fate::Finished) {
      overall_.add(score_of(index));
      if (entrants_[index].reference) {
        references_.add(score_of(index));
      }
    }
  }

  const std::vector<Entrant>& entrants_;
  RaceRules rules_;
  const Workers& workers_;
  const Attempter& attempt_;
  std::vector<std::size_t> order_;
  std::vector<bool> is_projected_;
  std::vector<Placing> placings_;
  Podium overall_;
  Podium references_;
};

}  // namespace

std::vector<Placing> race(const std::vector<Entrant>& entrants, RaceRules rules,
                          const Workers& workers, const Attempter& attempt) {
  return Race(entrants, rules, workers, attempt).run();
}

}  // namespace tilesim
