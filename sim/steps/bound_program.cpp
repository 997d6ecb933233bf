#include "sim/steps/bound_program.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {

Tensor sized(const UserTensor& tensor, const Frame& frame) {
  constexpr std::array kAxes{"matrices", "rows", "columns"};
  std::array<Count, 3> sizes{};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = tensor.shape[axis].whole(frame);
    if (sizes[axis] < 1 || sizes[axis] > kLongestSide) {
      tensor.shape[axis].fail(fmt::format("is {}, but the {} of {} must be from 1 to {}.",
                                          with_commas(sizes[axis]), kAxes[axis], tensor.name,
                                          with_commas(kLongestSide)));
    }
  }
  for (const Sharding level : tensor.placement.value_or(Placement{})) {
    if (level == Sharding::BatchWise || level == Sharding::Interleaved) {
      throw InputError(fmt::format(
          "{}: {} is {}, but a program's PEs each have a part of every matrix. Use row_wise, "
          "column_wise, block_wise or replicate; a tensor with no placement is interleaved.",
          tensor.origin, tensor.name, name_of(level)));
    }
  }
  Tensor made{tensor.name,     tensor.dtype,         sizes[0],        {sizes[1], sizes[2]},
              tensor.contents, {sizes[1], sizes[2]}, tensor.placement};
  made.home = tensor.home;
  try {
    size_of(made);
  } catch (const Refusal& refusal) {
    throw InputError(fmt::format("{}: {}", tensor.origin, refusal.what()));
  }
  return made;
}

void set_parameters(const UserProgram& program, Dependence furthest, Frame& frame) {
  for (const UserProgram::Parameter& parameter : program.parameters) {
    if (parameter.dependence <= furthest) {
      frame[parameter.variable] = parameter.value.evaluate(frame);
    }
  }
}

BoundProgram::BoundProgram(std::shared_ptr<const UserProgram> program, PeSet pes,
                           PipelineTiling tiling)
    : program_(std::move(program)), pes_(std::move(pes)), tiling_(tiling) {
  const Frame frame = frame_of(0);
  for (const UserTensor& tensor : program_->tensors) {
    tensors_.push_back(sized(tensor, frame));
  }
}

std::array<Count, names_of(Builtin{}).size()> BoundProgram::builtins_of(int member) const {
  const auto [sip, cube, pe] = pes_.position(member);
  const auto [sips, cubes, pes_in_cube] = pes_.counts(member);
  const Span<int> own_sip = pes_.group_of(member, static_cast<int>(Level::Sip));
  return {member,
          sip,
          cube,
          pe,
          member - own_sip.begin,
          pes_in_cube,
          pes_.size(),
          sips,
          cubes,
          own_sip.size(),
          tiling_.tile.rows,
          tiling_.tile.columns,
          tiling_.depth,
          tiling_.stages};
}

Frame BoundProgram::frame_of(int member) const {
  Frame frame(program_->variables);
  std::ranges::copy(builtins_of(member), frame.begin());
  set_parameters(*program_, Dependence::Pe, frame);
  for (std::size_t index = 0; index < tensors_.size(); ++index) {
    const Tensor& tensor = tensors_[index];
    const Shard shard =
        pes_.shard_of(member, tensor.extent, tensor.placement.value_or(Placement{}));
    std::ranges::copy(std::array<Number, 4>{shard.rows.begin, shard.columns.begin,
                                            shard.rows.size(), shard.columns.size()},
                      &frame[program_->tensors[index].variables]);
  }
  return frame;
}

Place BoundProgram::matrix_of(const Reference& reference, const Frame& frame,
                              std::optional<Count> usual_matrix) const {
  const Tensor& tensor = tensors_[reference.index];
  const bool is_batch = program_->tensors[reference.index].is_batch;
  if (is_batch && !reference.matrix && !usual_matrix) {
    reference.fail(fmt::format("is a batch of matrices. Choose one, as in {}[0].", tensor.name));
  }
  if (!is_batch && reference.matrix) {
    reference.fail(
        fmt::format("chooses a matrix, but {0} is only one. A row is {0}[i, :].", tensor.name));
  }
  const Count usual = is_batch ? usual_matrix.value_or(0) : 0;
  const Count matrix = reference.matrix ? reference.matrix->whole(frame) : usual;
  if (matrix < 0 || matrix >= tensor.batch) {
    reference.fail(
        fmt::format("is matrix {}, and {} has 0 to {}.", matrix, tensor.name, tensor.batch - 1));
  }
  return {true, reference.index, matrix, tensor.dtype, {}, tensor.extent};
}

Place BoundProgram::shard_of(const Place& matrix, int member, Level holder) const {
  Placement placement = tensors_[matrix.index].placement.value_or(Placement{});
  std::fill(placement.begin() + static_cast<int>(holder), placement.end(), Sharding::Replicate);
  const Shard shard = pes_.shard_of(member, matrix.extent, placement);
  return matrix.part({shard.rows.begin, shard.columns.begin},
                     {shard.rows.size(), shard.columns.size()});
}

}  // namespace tilesim
