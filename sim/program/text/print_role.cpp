#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/program/text/role_text.hpp"

namespace tilesim {
namespace {

constexpr int kRoleDepth = 2;

// Finds the variables that cannot be declared where they are first set, since they are used outside
// that block.
class OuterVariables {
 public:
  explicit OuterVariables(const Role& role) {
    visible_ = {cluster_index().node().storage.get(), rank_index().node().storage.get()};
    visit(role.body);
  }

  const std::vector<const Storage*>& all() const { return outer_; }

 private:
  void use(const Storage* storage) {
    if (storage->kind != Storage::Kind::Table && std::ranges::count(visible_, storage) == 0 &&
        std::ranges::count(outer_, storage) == 0) {
      outer_.push_back(storage);
    }
  }

  void visit(const std::vector<Statement>& block) {
    const std::size_t outside = visible_.size();
    for (const Statement& statement : block) {
      for (const Index& operand : statement.operands) {
        for_each_storage(operand, [&](const auto& storage) { use(storage.get()); });
      }
      const Storage* target = statement.target.get();
      if (target != nullptr && target->kind == Storage::Kind::Variable &&
          seen_.insert(target).second) {
        visible_.push_back(target);
      } else if (target != nullptr) {
        use(target);
      }
      visit(statement.body);
      visit(statement.otherwise);
    }
    visible_.resize(outside);
  }

  std::vector<const Storage*> visible_;
  std::set<const Storage*> seen_;
  std::vector<const Storage*> outer_;
};

class RolePrinter {
 public:
  RolePrinter(const Launch& launch, const LaunchNames& declared, StorageNames tables,
              LineWriter& out)
      : launch_(launch), declared_(declared), names_(std::move(tables)), out_(out) {
    for (const auto& [storage, name] : names_) {
      taken_.push_back(name);
    }
  }

  void print(const Role& role) {
    declare(*cluster_index().node().storage);
    declare(*rank_index().node().storage);
    const OuterVariables outer(role);
    for (const Storage* storage : outer.all()) {
      const std::string& name = declare(*storage);
      out_.add(kRoleDepth, storage->kind == Storage::Kind::Array
                               ? fmt::format("array {}[{}]", name, storage->size)
                               : fmt::format("let {} = 0", name));
    }
    print(role.body, kRoleDepth);
  }

 private:
  const std::string& declare(const Storage& storage) {
    taken_.push_back(identifier_like(storage.name, [&](const std::string& name) {
      return std::ranges::count(taken_, name) > 0;
    }));
    return names_[&storage] = taken_.back();
  }

  std::string text(const Index& index) const { return print_index(index, names_); }

  // What stands before the `=`.
  std::string assigned(const Statement& statement) {
    const Storage& target = *statement.target;
    if (target.kind == Storage::Kind::Array) {
      return fmt::format("{}[{}]", names_.at(&target), text(statement.operands[1]));
    }
    return names_.contains(&target) ? names_.at(&target) : "let " + declare(target);
  }

  std::string chosen(const Names& names, Count index, const Index& offset) const {
    auto first = static_cast<std::size_t>(index);
    while (names[first].empty()) {
      --first;
    }
    const Index further = offset + (index - static_cast<Count>(first));
    const bool is_ring = first + 1 < names.size() && names[first + 1].empty();
    return further.is(0) && !is_ring ? names[first]
                                     : fmt::format("{}[{}]", names[first], text(further));
  }

  // Empty if they are the usual ones.
  std::string operand_text(const OperandGroup& group, std::span<const Index> x) const {
    using Kind = OperandGroup::Kind;
    const bool is_usual = group.usual && x[0].is(*group.usual);
    switch (group.kind) {
      case Kind::Number:
        return is_usual ? "" : text(x[0]);
      case Kind::Pair:
        return is_usual && x[1].is(x[0]) ? "" : fmt::format("({}, {})", text(x[0]), text(x[1]));
      case Kind::AtomicKind:
        return std::string(name_of(static_cast<AtomicKind>(*x[0].constant())));
      default:
        return is_usual ? "" : chosen(declared_.of(group.kind), *x[0].constant(), x[1]);
    }
  }

  std::vector<std::string> operand_items(const Statement& statement) const {
    std::vector<std::string> items;
    std::span<const Index> x = statement.operands;
    for (const OperandGroup& group : operand_groups(statement.verb)) {
      if (group.kind == OperandGroup::Kind::Rest) {
        break;
      }
      const std::string value = operand_text(group, x);
      if (items.empty()) {
        items.push_back(value.empty() ? text(x[0]) : value);
      } else if (!value.empty()) {
        items.push_back(fmt::format("{}={}", group.name, value));
      }
      x = x.subspan(group.width());
    }
    for (std::size_t index = 0; index < x.size(); ++index) {
      const VectorId id{static_cast<std::uint16_t>(*statement.operands[0].constant())};
      items.push_back(launch_.vectors[id].meaning.parameters.at(index) + "=" + text(x[index]));
    }
    return items;
  }

  void print_instruction(const Statement& statement, int depth) {
    std::vector<std::string> items = operand_items(statement);
    if (!statement.body.empty()) {
      items.back() += ":";
    }
    const std::string word(kInstructionWords[static_cast<std::size_t>(statement.verb)]);
    out_.add(depth, statement.target ? assigned(statement) + " = " + word : word, items);
  }

  std::string range_of(const Statement& loop) const {
    const std::vector<Index>& x = loop.operands;
    if (loop.is_on_demand || !x[2].is(1)) {
      return fmt::format("{}({}, {}, {})", loop.is_on_demand ? "on_demand" : "range", text(x[0]),
                         text(x[1]), text(x[2]));
    }
    return fmt::format("range({}{})", x[0].is(0) ? "" : text(x[0]) + ", ", text(x[1]));
  }

  void print(const Statement& statement, int depth) {
    if (statement.source != source_) {
      source_ = statement.source;
      out_.add(depth, "source " + as_quoted(source_));
    }
    if (statement.verb < Verb::Assign) {
      print_instruction(statement, depth);
    } else if (statement.verb == Verb::Assign) {
      const std::string value = text(statement.operands[0]);
      out_.add(depth, assigned(statement) + " = " + value);
    } else if (statement.verb == Verb::For) {
      const std::string range = range_of(statement);
      out_.add(depth, fmt::format("for {} in {}:", declare(*statement.target), range));
    } else if (statement.verb == Verb::Return) {
      out_.add(depth, "return");
    } else {
      out_.add(depth, fmt::format("{} {}:", statement.verb == Verb::If ? "if" : "while",
                                  text(statement.operands[0])));
    }
    print(statement.body, depth + 1);
    if (!statement.otherwise.empty()) {
      out_.add(depth, "else:");
      print(statement.otherwise, depth + 1);
    }
    taken_.resize(taken_.size() - (statement.verb == Verb::For ? 1 : 0));
  }

  void print(const std::vector<Statement>& block, int depth) {
    const std::size_t outside = taken_.size();
    for (const Statement& statement : block) {
      print(statement, depth);
    }
    taken_.resize(outside);
  }

  const Launch& launch_;
  const LaunchNames& declared_;
  StorageNames names_;
  // Those that can be seen from here.
  std::vector<std::string> taken_;
  std::string source_;
  LineWriter& out_;
};

}  // namespace

void print_role(const Role& role, const Launch& launch, const LaunchNames& names,
                const StorageNames& tables, LineWriter& out) {
  RolePrinter(launch, names, tables, out).print(role);
}

}  // namespace tilesim
