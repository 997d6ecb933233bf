#pragma once

#include "sim/engine/memory/address_map.hpp"
#include "sim/engine/symmetry/lockstep.hpp"

namespace tilesim {

// What one SIP, cube or PE may reach in a launch without meeting another.
struct Territory {
  // Of a tensor.
  struct Part {
    // Matrices, rows and columns: all of them, if the tensor has no placement.
    std::array<Span<Count>, 3> axes{};
    // Where the addresses count from. Without a placement, the first copy shows that.
    std::optional<Corner> corner{};
  };

  Span<int> members;
  Span<Count> clusters;
  // By tensor.
  std::vector<Part> parts{};
  // The locks that it uses, and the words.
  std::array<std::optional<ValueRange>, 2> flags{};
};

// Judges the addresses of two groups whose parts are equally large: whether each stays in its own
// territory, and does there what the other does. It fills in the second's corners and flags.
class ReachJudge {
 public:
  ReachJudge(const Machine& machine, const Program& program, const Launch& launch,
             const Territory& first, Territory& second)
      : machine_(machine), program_(program), launch_(launch), first_(first), second_(second) {}

  Likeness operator()(const Statement& statement, std::span<const TwinValue> x);

 private:
  Likeness of_copy(const Statement& statement, std::span<const TwinValue> x);
  // From the first's corner to the second's, if `at` fits that.
  std::optional<Corner> shift_of(TensorId id, const Corner& at);
  Likeness of_flag(std::size_t kind, const TwinValue& flag);
  Likeness of_message(std::span<const TwinValue> x) const;

  const Machine& machine_;
  const Program& program_;
  const Launch& launch_;
  const Territory& first_;
  Territory& second_;
  std::array<std::optional<Count>, 2> flag_shifts_{};
};

}  // namespace tilesim
