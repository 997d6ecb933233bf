#include "sim/engine/symmetry/role_slice.hpp"

#include "sim/program/program_slice.hpp"

namespace tilesim {
namespace {

class RoleSlicer {
 public:
  explicit RoleSlicer(const std::vector<Statement>& body) {
    for (std::size_t known = 0; by_cluster_.size() > known;) {
      known = by_cluster_.size();
      for_each_statement(body, [&](const Statement& one) {
        if (one.verb == Verb::For) {
          counters_.insert(one.target.get());
        }
        if (one.target && depends_on_cluster(one.operands)) {
          by_cluster_.insert(one.target.get());
        }
      });
    }
  }

  // The operands, with 0 for those that do not matter.
  std::optional<std::vector<Index>> of_interest(const Statement& one) const {
    if (one.verb >= Verb::Assign) {
      const bool matters = one.verb == Verb::Assign ? counters_.contains(one.target.get())
                                                    : depends_on_cluster(one.operands);
      return matters ? std::optional(one.operands) : std::nullopt;
    }
    std::vector<Index> kept(one.operands.size());
    bool any = false;
    // The arguments of vector work change values, and no time.
    for (std::size_t place = 0; place < (one.verb == Verb::Vector ? 2 : kept.size()); ++place) {
      if (is_address(one.verb, place) || (one.verb == Verb::Copy && place < 2) ||
          depends_on_cluster({&one.operands[place], 1})) {
        kept[place] = one.operands[place];
        any = true;
      }
    }
    return any ? std::optional(kept) : std::nullopt;
  }

 private:
  bool depends_on_cluster(std::span<const Index> operands) const {
    bool depends = false;
    for (const Index& operand : operands) {
      for_each_storage(operand, [&](const auto& storage) {
        depends = depends || by_cluster_.contains(storage.get());
      });
    }
    return depends;
  }

  std::set<const Storage*> by_cluster_{cluster_index().node().storage.get()};
  std::set<const Storage*> counters_;
};

std::vector<Statement> kept_by(const ProgramSlice& slice,
                               const std::vector<Statement>& statements) {
  std::vector<Statement> kept;
  for (const Statement& one : statements) {
    if (slice.matters(one)) {
      kept.push_back({one.verb, slice.operands_of(one), one.target, kept_by(slice, one.body),
                      kept_by(slice, one.otherwise)});
      // Even a gathered copy whose runs are all alike must show that it is gathered.
      if (one.verb == Verb::Copy && !one.body.empty() && kept.back().body.empty()) {
        kept.back().body.push_back({Verb::Run});
      }
    }
  }
  return kept;
}

}  // namespace

std::vector<Statement> slice_of(const std::vector<Statement>& body) {
  const RoleSlicer slicer(body);
  return kept_by(ProgramSlice(body, std::bind_front(&RoleSlicer::of_interest, &slicer)), body);
}

}  // namespace tilesim
