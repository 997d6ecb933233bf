#pragma once

#include <functional>

namespace tilesim {

// Told what fraction of the work is done. It may be empty.
using Progress = std::function<void(double)>;

// For the piece of work that takes `whole` from one fraction to another.
inline Progress part_of(Progress whole, double from, double to) {
  if (!whole) {
    return {};
  }
  return [whole = std::move(whole), from, to](double done) { whole(from + (to - from) * done); };
}

}  // namespace tilesim
