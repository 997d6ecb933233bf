#pragma once

#include <vector>

namespace tilesim {

// A queue that starts again at the front of its memory whenever it runs empty. Unlike a ring or a
// deque, it thus keeps to the same few lines of the host's cache.
template <class Item>
class ShortQueue {
 public:
  bool empty() const { return items_.empty(); }
  const Item& front() const { return items_[first_]; }
  // To be filled in where it lies.
  Item& push_back() { return items_.emplace_back(); }

  void pop_front() {
    if (++first_ == items_.size()) {
      items_.clear();
      first_ = 0;
    } else if (first_ >= kFewestDropped && first_ * 2 >= items_.size()) [[unlikely]] {
      items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(first_));
      first_ = 0;
    }
  }

 private:
  static constexpr std::size_t kFewestDropped = 16;

  std::vector<Item> items_;
  std::size_t first_ = 0;
};

}  // namespace tilesim
