#pragma once

#include <functional>
#include <set>
#include <span>
#include <vector>

#include "sim/engine/symmetry/twin_value.hpp"
#include "sim/program/program.hpp"

namespace tilesim {

// `Unsure` may become either of the others if loops are followed round by round.
enum class Likeness { Alike, Unsure, Unlike };

// Takes one role of two blocks through its statements side by side, to prove that they issue the
// same instructions but for their addresses. A loop is taken once for all its rounds, with a range
// for its counter, so the work follows the role's text and not the problem.
class Lockstep {
 public:
  // Judges an instruction that has addresses. Its other operands are alike.
  using Judge = std::function<Likeness(const Statement&, std::span<const TwinValue>)>;

  struct Pair {
    TwinValue cluster;
    int rank;
    // Whether the first's copies have been judged, and the second's are right at the same places.
    bool are_replicas;
  };

  explicit Lockstep(const Role& role);

  bool is_empty() const { return head_.empty() && tail_.empty(); }
  // Of the deepest nest of loops.
  int depth() const { return depth_; }

  // The outer `unrolled` levels of loops go round by round. Each operation lowers `effort`, and at
  // 0 it gives up.
  Likeness compare(const Pair& blocks, int unrolled, Count& effort, const Judge& judge);

 private:
  using Variables = std::vector<std::pair<const Storage*, TwinValue>>;

  TwinValue& variable(const Storage& storage);
  TwinValue value_of(const Index& index);
  TwinValue choice_of(const TwinValue& condition, const Index& then, const Index& otherwise);
  TwinValue looked_up(const Index::Node& node);

  // Each is false if the role has returned, or the proof has failed.
  bool walk(const std::vector<Statement>& statements, int unrolled);
  bool issue(const Statement& statement);
  bool branch(const Statement& statement, int unrolled);
  bool count(const Statement& loop, int unrolled);
  bool repeat(const Statement& loop, int unrolled);
  // Any number of rounds at once. `begin_round` is false if the proof has failed.
  template <class BeginRound>
  bool summarise(const Statement& loop, const BeginRound& begin_round);
  bool require_alike(std::optional<Count> shift);
  bool holds(Likeness likeness);

  // The tail names no cluster, lock, word or peer, so it is alike if what it reads is.
  std::vector<Statement> head_;
  std::vector<Statement> tail_;
  std::set<const Storage*> read_by_tail_;
  int depth_ = 0;
  Variables variables_;
  std::vector<TwinValue> operands_;
  const Judge* judge_ = nullptr;
  Count effort_ = 0;
  Likeness verdict_ = Likeness::Alike;
};

}  // namespace tilesim
