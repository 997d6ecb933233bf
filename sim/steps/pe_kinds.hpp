#pragma once

#include <optional>
#include <vector>

#include "sim/steps/bound_program.hpp"

namespace tilesim {

// Sorts PEs by all that a launch's steps can tell of them. PEs of one kind take the same steps with
// the same numbers, but for where their shards lie, so only one of them need be taken through.
class PeKinds {
 public:
  struct Kind {
    // The first of them.
    int member;
    Count pes;
  };

  PeKinds(const BoundProgram& bound, const UserLaunch& launch);

  // In the order of their first members.
  const std::vector<Kind>& all() const { return kinds_; }
  Count kind_of(int member) const { return kind_of_[static_cast<std::size_t>(member)]; }

  // For a tensor whose shards lie at different places within a kind: a number that it shares with
  // the tensors that are cut alike.
  std::optional<std::size_t> cut_of(std::size_t tensor) const { return cut_of_[tensor]; }
  // Where a member's shard starts.
  Offset corner(std::size_t cut, int member) const {
    return corners_[cut][static_cast<std::size_t>(member)];
  }
  // Whether a step takes a slice of a tensor, and not a shard.
  bool slices_tensors() const { return slices_tensors_; }

 private:
  std::vector<Kind> kinds_;
  std::vector<Count> kind_of_;
  std::vector<std::optional<std::size_t>> cut_of_;
  std::vector<std::vector<Offset>> corners_;
  bool slices_tensors_ = false;
};

}  // namespace tilesim
