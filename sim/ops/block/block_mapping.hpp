#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sim/ops/shortlist.hpp"

// Choosing the tiles and placements of an operation whose launches `BlockWriter` writes.
namespace tilesim {

// A matrix is one sequence, or one of its heads, and its rows are tokens.
struct SequencePlacement {
  std::optional<Placement> q;
  std::optional<Placement> kv;
  std::optional<Placement> o;

  void declare_mapping(Parameters& keys) {
    keys.optional("placement_q", q, "How Q is sharded, with a recurrence's K; or X");
    keys.optional("placement_kv", kv, "The same for the other inputs, and for a state");
    keys.optional("placement_o", o, "The same for the output. Blocks run beside it");
  }
};

// For an input of so many matrices that blocks share: cut with the work as far as they divide
// evenly, and from there in copies, if `bytes` fit in a memory.
Placement shared_input_beside(const Placement& work, const PeSet& pes, const Machine& machine,
                              Count matrices, Bytes bytes);

// The powers of two from `least` to the first that covers `length`, but at most `most`.
std::vector<Count> doublings(Count least, Count length, Count most);

struct BlockChoices {
  // What is tried in place of the style's list, where that leaves the tiles to the machine.
  std::vector<Tiling> tilings;
  // Where the tensors could best lie, with the work cut so.
  std::function<SequencePlacement(const Placement& work, const PeSet& pes)> placement;
  // The ways to cut it.
  std::vector<Sharding> cuts{Sharding::BatchWise, Sharding::RowWise, Sharding::Interleaved};
};

// Builds each choice, and ranks it by the instructions of a few of its blocks.
std::vector<Tiling> map_blocks(const TilingRequest& request, Breadth breadth,
                               const BlockChoices& choices);

}  // namespace tilesim
