#pragma once

#include <memory>

#include "sim/steps/user_program.hpp"

namespace tilesim {

// The pipeline that composite steps are cut up for.
struct PipelineTiling {
  Extent tile;
  Count depth = 0;
  Count stages = 0;
};

// A program on a set of PEs, so that its tensors have sizes and its variables values.
class BoundProgram {
 public:
  // Throws InputError.
  BoundProgram(std::shared_ptr<const UserProgram> program, PeSet pes, PipelineTiling tiling);

  const UserProgram& program() const { return *program_; }
  const PeSet& pes() const { return pes_; }
  const PipelineTiling& tiling() const { return tiling_; }
  // In the order of the program's.
  const std::vector<Tensor>& tensors() const { return tensors_; }

  std::array<Count, names_of(Builtin{}).size()> builtins_of(int member) const;
  // What a PE starts each launch with.
  Frame frame_of(int member) const;
  // A whole matrix of a tensor. Throws InputError if `reference` names none that is there.
  Place matrix_of(const Reference& reference, const Frame& frame,
                  std::optional<Count> usual_matrix = {}) const;
  // The part of that which the member's SIP, its cube or itself holds.
  Place shard_of(const Place& matrix, int member, Level holder) const;

 private:
  std::shared_ptr<const UserProgram> program_;
  PeSet pes_;
  PipelineTiling tiling_;
  std::vector<Tensor> tensors_;
};

// Throws InputError for a size that is out of range.
Tensor sized(const UserTensor& tensor, const Frame& frame);

// Fills in the parameters that depend on no more than `furthest`.
void set_parameters(const UserProgram& program, Dependence furthest, Frame& frame);

// The most rows or columns of a tensor or a value.
inline constexpr Count kLongestSide = Count{1} << 30;

}  // namespace tilesim
