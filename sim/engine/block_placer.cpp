#include "sim/engine/block_placer.hpp"

#include <algorithm>

namespace tilesim {

BlockPlacer::BlockPlacer(const std::vector<Span<int>>& cubes, Count blocks_per_pe, int cluster_size,
                         Count clusters, const std::vector<int>& first)
    : cluster_size_(static_cast<std::size_t>(cluster_size)),
      first_member_(cubes.front().begin),
      cube_of_(static_cast<std::size_t>(cubes.back().end - first_member_)),
      free_(cluster_size == 1 ? 1 : cubes.size()) {
  std::vector<int> round;
  const int largest = std::ranges::max(cubes, {}, &Span<int>::size).size();
  for (int begin = 0; begin < largest; begin += cluster_size) {
    for (std::size_t cube = 0; cube < cubes.size(); ++cube) {
      for (int slot = begin; slot < std::min(begin + cluster_size, cubes[cube].size()); ++slot) {
        round.push_back(cubes[cube].begin + slot);
        cube_of_[static_cast<std::size_t>(round.back() - first_member_)] = cube % free_.size();
      }
    }
  }
  const auto is_first = [&](int member) { return std::ranges::binary_search(first, member); };
  if (cluster_size == 1) {
    std::ranges::stable_partition(round, is_first);
  }
  for (Count wave = 0; wave < blocks_per_pe; ++wave) {
    if (cluster_size == 1 && wave * std::ssize(round) >= clusters) {
      break;
    }
    std::vector<int> members = round;
    if (cluster_size == 1) {
      const Count used =
          std::clamp<Count>(clusters - wave * std::ssize(round), 0, std::ssize(round));
      std::sort(members.begin() + std::min<Count>(std::ssize(first), used), members.begin() + used);
    }
    for (const int member : members) {
      release(member);
    }
  }
}

void BlockPlacer::release(int member) {
  free_[cube_of_[static_cast<std::size_t>(member - first_member_)]].push_back(
      {member, next_ticket_++});
}

bool BlockPlacer::take(std::deque<Place>& places, std::vector<int>& members) const {
  members.clear();
  for (auto place = places.begin(); place != places.end() && members.size() < cluster_size_;
       ++place) {
    if (std::ranges::find(members, place->member) == members.end()) {
      members.push_back(place->member);
    }
  }
  if (members.size() < cluster_size_) {
    return false;
  }
  for (const int member : members) {
    places.erase(std::ranges::find(places, member, &Place::member));
  }
  return true;
}

bool BlockPlacer::place(std::vector<int>& members) {
  // A cube is ranked by the place that would complete its cluster.
  const auto ticket_of = [&](const std::deque<Place>& places) {
    return places.size() < cluster_size_ ? Count{-1} : places[cluster_size_ - 1].ticket;
  };
  for (Count tried = -1;;) {
    std::deque<Place>* best = nullptr;
    for (std::deque<Place>& places : free_) {
      if (ticket_of(places) > tried && (best == nullptr || ticket_of(places) < ticket_of(*best))) {
        best = &places;
      }
    }
    if (best == nullptr) {
      return false;
    }
    tried = ticket_of(*best);
    if (take(*best, members)) {
      return true;
    }
  }
}

}  // namespace tilesim
