#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sim/inference/chain/layout.hpp"
#include "sim/model/pass.hpp"
#include "sim/ops/workload.hpp"

// The few ways to spread one step of a model over a device. An activation is a matrix with a row
// for each token, whatever shape the step's operation gives it; weights can be put in any order
// beforehand, so a cut by heads and a cut by columns are the same where the heads divide evenly.
namespace tilesim {

struct OperandMapping {
  // Where the activation lies if each PE has what it needs of it.
  Placement beside{};
  // The key that tells the operation to read it somewhere else. Empty if it cannot.
  std::string key{};
  // For an operand whose rows are picked at random: how many, and how its readers are cut.
  Count picked_rows = 0;
  Placement readers = beside;
  // Whether the operation itself knows which rows those are.
  bool knows_rows = true;
};

struct StepMapping {
  std::vector<std::pair<std::string, std::string>> keys;
  // One for each of the step's.
  std::vector<OperandMapping> reads;
  // Of all that it writes.
  Placement result{};
  Placement weights{};
  // Of the KV cache, if it reads or writes that.
  std::optional<Placement> cache{};
  // Estimates in seconds: with every activation beside its PEs in memory, and with no wait for any.
  double usual = 0;
  double least = 0;
};

// What cutting a batch of matrices, one for each head of each sequence, does to their activation.
// Where that is neither by rows nor by columns, blocks stand for it: no other step leaves blocks,
// so the move is always paid for.
Placement cut_of_heads(const Device& device, Placement placement, Count sequences, Count heads);

// The activation's placement, and the operation's own.
void add_operand(StepMapping& mapping, const char* key, const Placement& beside,
                 std::optional<Placement> own = {});

// `splits_k` says whether the GEMMs are composite, and so take the key `split`.
std::vector<StepMapping> mappings_of(const Device& device, const Stage& stage,
                                     const ModelStep& step, bool splits_k);

// A KV cache is cut by sequences and heads, or by tokens.
std::vector<Placement> cache_placements(const Device& device);

}  // namespace tilesim
