#include "sim/engine/symmetry/role_slice.hpp"

#include <set>

namespace tilesim {
namespace {

class RoleSlicer {
 public:
  explicit RoleSlicer(const std::vector<Statement>& body) {
    for (std::size_t known = 0; by_cluster_.size() + needed_.size() > known;) {
      known = by_cluster_.size() + needed_.size();
      for_each_statement(body, [&](const Statement& statement) { follow(statement); });
    }
  }

  std::vector<Statement> sliced(const std::vector<Statement>& statements) const {
    std::vector<Statement> kept;
    for (const Statement& one : statements) {
      if (matters(one)) {
        Statement& cut = kept.emplace_back(
            Statement{one.verb, one.operands, one.target, sliced(one.body), sliced(one.otherwise)});
        for (std::size_t operand = 0; operand < cut.operands.size(); ++operand) {
          cut.operands[operand] = is_kept(one, operand) ? one.operands[operand] : 0;
        }
        // Even a gathered copy whose runs are all alike must show that it is gathered.
        if (one.verb == Verb::Copy && !one.body.empty() && cut.body.empty()) {
          cut.body.push_back({Verb::Run});
        }
      }
    }
    return kept;
  }

 private:
  bool depends_on_cluster(const Index& index) const {
    bool depends = false;
    for_each_storage(index, [&](const auto& storage) {
      depends = depends || by_cluster_.contains(storage.get());
    });
    return depends;
  }

  bool is_kept(const Statement& statement, std::size_t operand) const {
    // The arguments of vector work change values, and no time.
    if (statement.verb == Verb::Vector && operand >= 2) {
      return false;
    }
    const bool names_spec =
        operand < 2 && (statement.verb == Verb::Copy || statement.verb == Verb::Send ||
                        statement.verb == Verb::Receive);
    return statement.verb >= Verb::Assign || names_spec || is_address(statement.verb, operand) ||
           depends_on_cluster(statement.operands[operand]);
  }

  bool matters(const Statement& statement) const {
    if (statement.verb == Verb::Return || needed_.contains(statement.target.get())) {
      return true;
    }
    if (statement.verb == Verb::Assign) {
      return false;
    }
    for (std::size_t operand = 0; operand < statement.operands.size(); ++operand) {
      if (statement.verb < Verb::Assign ? is_kept(statement, operand)
                                        : depends_on_cluster(statement.operands[operand])) {
        return true;
      }
    }
    const auto inner_matters = [&](const Statement& one) { return matters(one); };
    return std::ranges::any_of(statement.body, inner_matters) ||
           std::ranges::any_of(statement.otherwise, inner_matters);
  }

  void follow(const Statement& statement) {
    const bool is_needed = matters(statement);
    // A loop's body may set its counter.
    if (is_needed && statement.verb == Verb::For) {
      needed_.insert(statement.target.get());
    }
    for (std::size_t operand = 0; operand < statement.operands.size(); ++operand) {
      const Index& index = statement.operands[operand];
      if (statement.target && depends_on_cluster(index)) {
        by_cluster_.insert(statement.target.get());
      }
      if (is_needed && is_kept(statement, operand)) {
        for_each_storage(index, [&](const auto& storage) { needed_.insert(storage.get()); });
      }
    }
  }

  std::set<const Storage*> by_cluster_{cluster_index().node().storage.get()};
  std::set<const Storage*> needed_;
};

}  // namespace

std::vector<Statement> slice_of(const std::vector<Statement>& body) {
  return RoleSlicer(body).sliced(body);
}

}  // namespace tilesim
