#include "sim/engine/pe/gathered_boxes.hpp"

namespace tilesim {

GatheredBoxes::GatheredBoxes(const std::vector<Run>& runs, const CopyCost& cost) {
  const Extent matrix = cost.tensor->extent;
  boxes.reserve(runs.size());
  const auto add = [&](const Box& box) {
    elements += box.extent.area();
    Box* last = boxes.empty() ? nullptr : &boxes.back();
    if (last != nullptr && last->matrix == box.matrix && last->at.column == box.at.column &&
        last->extent.columns == box.extent.columns &&
        last->at.row + last->extent.rows == box.at.row) {
      last->extent.rows += box.extent.rows;
    } else {
      boxes.push_back(box);
    }
  };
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
      const Extent extent =
          at.column == 0 && left >= matrix.columns
              ? Extent{std::min(left / matrix.columns, matrix.rows - at.row), matrix.columns}
              : Extent{1, std::min(left, matrix.columns - at.column)};
      add({place, at, extent});
      address += extent.area();
      left -= extent.area();
    }
  }
}

Count GatheredBoxes::requests(const CopyCost& cost) const {
  Count all = 0;
  for (const Box& box : boxes) {
    all += cost.requests(box.extent);
  }
  return all;
}

}  // namespace tilesim
