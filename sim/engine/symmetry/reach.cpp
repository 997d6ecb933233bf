#include "sim/engine/symmetry/reach.hpp"

#include <utility>

namespace tilesim {
namespace {

// One axis of a copy, in both blocks.
struct CopyAxis {
  TwinValue at;
  TwinValue limit;
  Count box;

  bool is_masked() const {
    return at.range.low >= limit.range.high && at.second().low >= limit.second().high;
  }

  // Whether both copy as much, of a tensor that is at least `extent` long.
  bool is_clipped_alike(Count extent) const {
    const bool limit_follows = limit.shift == at.shift;
    if (limit_follows && at.shift == 0) {
      return true;
    }
    const ValueRange starts = at.range.joined(at.second());
    const ValueRange limits = limit.range.joined(limit.second());
    const bool is_within = starts.high <= extent - box;
    if (starts.low < 0 || limit_follows) {
      return starts.low >= 0 && (is_within || limits.high <= extent);
    }
    return is_within && at.range.high + box <= limit.range.low &&
           at.second().high + box <= limit.second().low;
  }

  // Of the first block.
  bool stays_in(Span<Count> part, Count extent) const {
    return (part.begin == 0 || at.range.low >= part.begin) &&
           (part.end == extent || at.range.high <= part.end - box || limit.range.high <= part.end);
  }
};

// The least extent of the matrices, if each is as large as the one `shift` further on.
std::optional<Extent> common_extent(const Tensor& tensor, ValueRange matrices, Count shift) {
  Extent least = tensor.extent;
  if (tensor.ragged.empty()) {
    return least;
  }
  const Count alike = tensor.batch / std::ssize(tensor.ragged);
  const Count last = std::min(matrices.high, tensor.batch - 1 - std::max<Count>(shift, 0));
  for (Count matrix = std::max({matrices.low, -shift, Count{0}}); matrix <= last;
       matrix += alike - std::max(matrix % alike, (matrix + shift) % alike)) {
    const Extent extent = tensor.extent_of(matrix);
    if (extent != tensor.extent_of(matrix + shift)) {
      return std::nullopt;
    }
    least = {std::min(least.rows, extent.rows), std::min(least.columns, extent.columns)};
  }
  return least;
}

// What did not hold for a range of values may still hold for each of them.
Likeness doubt_about(std::span<const TwinValue> operands) {
  return std::ranges::all_of(operands, &TwinValue::is_known) ? Likeness::Unlike : Likeness::Unsure;
}

}  // namespace

Likeness ReachJudge::operator()(const Statement& statement, std::span<const TwinValue> x) {
  switch (statement.verb) {
    case Verb::Copy:
      return of_copy(statement, x);
    case Verb::SetLock:
    case Verb::WaitLock:
      return of_flag(0, x[0]);
    case Verb::Update:
      return of_flag(1, x[1]);
    default:
      return of_message(x);
  }
}

std::optional<Corner> ReachJudge::shift_of(TensorId id, const Corner& at) {
  const Corner from = first_.parts[id.index].corner.value_or(Corner{});
  const Corner wanted{from[0] + at[0], from[1] + at[1], from[2] + at[2]};
  std::optional<Corner>& corner = second_.parts[id.index].corner;
  if (!corner) {
    const Extent granule = granule_of(machine_, program_, program_.tensors[id]);
    if (at[1] % granule.rows == 0 && at[2] % granule.columns == 0) {
      corner = wanted;
    }
  }
  return corner == wanted ? std::optional(at) : std::nullopt;
}

Likeness ReachJudge::of_copy(const Statement& statement, std::span<const TwinValue> x) {
  const TwinValue index = apply(Index::Operator::Add, x[0], x[1]);
  if (!index.is_known() || index.range.low < 0 ||
      std::cmp_greater_equal(index.range.low, launch_.copies.size())) {
    return doubt_about({&index, 1});
  }
  const CopySpec& spec = launch_.copies[{static_cast<std::uint16_t>(index.range.low)}];
  const Tensor& tensor = program_.tensors[spec.tensor];
  const std::array<Span<Count>, 3>& part = first_.parts[spec.tensor.index].axes;
  const Corner sizes{tensor.batch, tensor.extent.rows, tensor.extent.columns};
  if (!statement.body.empty()) {
    const bool is_whole = std::ranges::equal(part, sizes, {}, &Span<Count>::size);
    return is_whole && shift_of(spec.tensor, {}) ? Likeness::Alike : Likeness::Unlike;
  }
  const std::array<CopyAxis, 3> axes{{{x[2], TwinValue::same(kNoLimit), 1},
                                      {x[3], x[11], spec.box.rows},
                                      {x[4], x[12], spec.box.columns}}};
  if (axes[1].is_masked() || axes[2].is_masked()) {
    return Likeness::Alike;
  }
  if (!x[2].shift || !x[3].shift || !x[4].shift) {
    return Likeness::Unsure;
  }
  const Corner shift{*x[2].shift, *x[3].shift, *x[4].shift};
  // An L1 cache goes by addresses that count from the tensor's start.
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (shift[axis] <= -sizes[axis] || shift[axis] >= sizes[axis] ||
        (spec.cached && shift[axis] != 0)) {
      return Likeness::Unlike;
    }
  }
  if (!shift_of(spec.tensor, shift)) {
    return Likeness::Unlike;
  }
  const std::optional<Extent> least = common_extent(tensor, x[2].range, shift[0]);
  if (!least) {
    return doubt_about(x);
  }
  const Corner shortest{tensor.batch, least->rows, least->columns};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (!axes[axis].is_clipped_alike(shortest[axis]) ||
        !axes[axis].stays_in(part[axis], sizes[axis])) {
      return doubt_about(std::array{axes[axis].at, axes[axis].limit});
    }
  }
  return Likeness::Alike;
}

Likeness ReachJudge::of_flag(std::size_t kind, const TwinValue& flag) {
  const ValueRange used = flag.second();
  if (used.low == ValueRange().low || used.high == ValueRange().high) {
    return Likeness::Unsure;
  }
  flag_shifts_[kind] = flag_shifts_[kind] ? flag_shifts_[kind] : flag.shift;
  second_.flags[kind] = second_.flags[kind].value_or(used).joined(used);
  return flag_shifts_[kind] == flag.shift ? Likeness::Alike : Likeness::Unlike;
}

Likeness ReachJudge::of_message(std::span<const TwinValue> x) const {
  // Slots in memory are numbered through all SIPs.
  const auto is_in_scratchpad = [&](const QueueSpec& queue) {
    return queue.shape.value_or(machine_.network.queue).home == Home::Scratchpad;
  };
  if (!std::ranges::all_of(launch_.queues, is_in_scratchpad)) {
    return Likeness::Unlike;
  }
  const TwinValue& peer = x[2];
  const Span<Count> own = first_.clusters;
  const bool is_own = peer.range.low >= own.begin && peer.range.high < own.end;
  return is_own && peer.shift == second_.clusters.begin - own.begin ? Likeness::Alike
                                                                    : doubt_about({&peer, 1});
}

}  // namespace tilesim
