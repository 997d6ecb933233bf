#include "sim/engine/pe/gathered_pieces.hpp"

namespace tilesim {
namespace {

struct Box {
  Count matrix = 0;
  Offset at{};
  Extent extent{};

  bool is_just_above(const Box& other) const {
    return matrix == other.matrix && at.column == other.at.column &&
           extent.columns == other.extent.columns && at.row + extent.rows == other.at.row;
  }
};

template <class Visit>
void for_each_box(const std::vector<Run>& runs, Extent matrix, const Visit& visit) {
  Box growing;
  for (auto run = runs.begin(); run != runs.end();) {
    Count address = run->address;
    Count left = 0;
    for (; run != runs.end() && run->address == address + left; ++run) {
      left += run->length;
    }
    while (left > 0) {
      const Count line = address / matrix.columns;
      const Count place = line < matrix.rows ? 0 : line / matrix.rows;
      const Offset at{line - place * matrix.rows, address - line * matrix.columns};
      const Box box{
          place, at,
          at.column == 0 && left >= matrix.columns
              ? Extent{std::min(left / matrix.columns, matrix.rows - at.row), matrix.columns}
              : Extent{1, std::min(left, matrix.columns - at.column)}};
      if (growing.is_just_above(box)) {
        growing.extent.rows += box.extent.rows;
      } else {
        visit(std::exchange(growing, box));
      }
      address += box.extent.area();
      left -= box.extent.area();
    }
  }
  visit(growing);
}

}  // namespace

[[gnu::noinline,
  gnu::flatten]] GatheredPieces::GatheredPieces(const std::vector<Run>& runs, const CopyCost& cost,
                                                const AddressMap& addresses, int member) {
  parts_.reserve(runs.size());
  for_each_box(runs, cost.tensor->extent, [&](const Box& box) {
    elements_ += box.extent.area();
    requests_ += cost.requests_padding ? cost.requests(box.extent) : 0;
    for (Offset done{}; done.row < box.extent.rows;) {
      const Offset at{box.at.row + done.row, box.at.column + done.column};
      const Piece piece =
          addresses.piece(cost.spec->tensor, box.matrix, at,
                          {box.extent.rows - done.row, box.extent.columns - done.column}, member);
      parts_.push_back({piece, box.matrix, at});
      done = piece.passed(done, box.extent);
    }
  });
}

std::span<const GatheredPieces::Part> GatheredPieces::next(Count most) const {
  const Piece& first = parts_[next_].piece;
  std::size_t end = next_ + 1;
  for (most -= first.extent.area(); end < parts_.size(); ++end) {
    const Piece& piece = parts_[end].piece;
    most -= piece.extent.area();
    if (most < 0 || piece.extent.columns != first.extent.columns || piece.memory != first.memory) {
      break;
    }
  }
  return std::span(parts_).subspan(next_, end - next_);
}

}  // namespace tilesim
