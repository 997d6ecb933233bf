#pragma once

#include <vector>

#include "sim/engine/memory/address_map.hpp"
#include "sim/engine/pe/costs.hpp"

namespace tilesim {

// The runs of a gathered copy as pieces of its tensor. Runs that lie end to end, or one under
// another, make one box, which is cut as any other is.
class GatheredPieces {
 public:
  struct Part {
    Piece piece;
    // Where it starts in the tensor.
    Count matrix;
    Offset at;
  };

  GatheredPieces(const std::vector<Run>& runs, const CopyCost& cost, const AddressMap& addresses,
                 int member);

  Count elements() const { return elements_; }
  Count requests() const { return requests_; }
  bool is_sent() const { return next_ == parts_.size(); }

  // The next part, with those after it that are as wide and lie in the same memory, up to so many
  // elements. They can travel as one piece.
  std::span<const Part> next(Count most) const;
  void pass(std::span<const Part> sent) { next_ += sent.size(); }

 private:
  std::vector<Part> parts_;
  std::size_t next_ = 0;
  Count elements_ = 0;
  Count requests_ = 0;
};

}  // namespace tilesim
