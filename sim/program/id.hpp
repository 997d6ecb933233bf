#pragma once

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace tilesim {

// Names one declaration of a program. Made by default, it names none.
template <class Declaration>
struct Id {
  static constexpr std::uint16_t kNone = std::numeric_limits<std::uint16_t>::max();

  std::uint16_t index = kNone;

  constexpr explicit operator bool() const { return index != kNone; }
  // Declarations made in a row, such as the barriers of a ring, have consecutive ids.
  constexpr Id operator+(int offset) const { return {static_cast<std::uint16_t>(index + offset)}; }
};

template <class Declaration>
class Declarations {
 public:
  Id<Declaration> add(Declaration declaration) {
    all_.push_back(std::move(declaration));
    return {static_cast<std::uint16_t>(all_.size() - 1)};
  }

  const Declaration& operator[](Id<Declaration> id) const { return all_[id.index]; }
  Declaration& operator[](Id<Declaration> id) { return all_[id.index]; }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  std::size_t size() const { return all_.size(); }

 private:
  std::vector<Declaration> all_;
};

}  // namespace tilesim
