#pragma once

#include <vector>

#include "sim/engine/pe/resident.hpp"

namespace tilesim {

// The roles of a PE that can go on, in the order of their times, and then of their seniority. A
// role's time may be put off while it is here.
class RoleQueue {
 public:
  // kNever if there is none.
  Time first_time() {
    while (!entries_.empty()) {
      if (entries_.back().time == entries_.back().role->time) {
        return entries_.back().time;
      }
      push(pop());
    }
    return kNever;
  }

  // The role of the last `first_time`.
  RoleRun& pop() {
    RoleRun& role = *entries_.back().role;
    entries_.pop_back();
    return role;
  }

  void push(RoleRun& role) {
    const Entry entry{role.time, &role};
    Entry* place = &entries_.emplace_back();
    for (const Entry* last = entries_.data(); place != last && place[-1].precedes(entry); --place) {
      *place = place[-1];
    }
    *place = entry;
  }

 private:
  struct Entry {
    // The role's time when it came.
    Time time;
    RoleRun* role;

    bool precedes(const Entry& other) const {
      return time < other.time || (time == other.time && role->seniority < other.role->seniority);
    }
  };

  // The first is at the back.
  std::vector<Entry> entries_;
};

}  // namespace tilesim
