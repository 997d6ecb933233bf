#include "sim/engine/symmetry/lockstep.hpp"

#include <boost/container/small_vector.hpp>

#include "sim/engine/symmetry/role_slice.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kUsualOperands = 13;

int nesting_of(const std::vector<Statement>& statements) {
  int deepest = 0;
  for (const Statement& one : statements) {
    const int own = one.verb == Verb::For || one.verb == Verb::While ? 1 : 0;
    deepest = std::max({deepest, own + nesting_of(one.body), nesting_of(one.otherwise)});
  }
  return deepest;
}

// Nothing is kept of an array but whether it is the same in both blocks.
TwinValue first_value_of(const Storage& storage) {
  return storage.kind == Storage::Kind::Array ? TwinValue::any_alike() : TwinValue::same(0);
}

// Of a call, or of a table.
std::optional<Count> result_of(const Index::Node& node, std::span<const Count> arguments) {
  if (node.op == Index::Operator::Call) {
    return node.function->call(arguments);
  }
  const std::vector<Count>& entries = node.storage->entries;
  if (node.op == Index::Operator::Search) {
    return std::ranges::upper_bound(entries, arguments[0]) - entries.begin();
  }
  return arguments[0] >= 0 && arguments[0] < std::ssize(entries)
             ? std::optional(entries[static_cast<std::size_t>(arguments[0])])
             : std::nullopt;
}

}  // namespace

Lockstep::Lockstep(const Role& role) : head_(slice_of(role.body)), depth_(nesting_of(head_)) {
  for (; !head_.empty(); head_.pop_back()) {
    bool names_others = false;
    std::set<const Storage*> read;
    const std::span last(&head_.back(), 1);
    for_each_statement(last, [&](const Statement& one) {
      names_others = names_others || (one.verb >= Verb::SetLock && one.verb <= Verb::Update);
      for (const Index& operand : one.operands) {
        for_each_storage(operand, [&](const auto& storage) { read.insert(storage.get()); });
      }
    });
    if (names_others || read.contains(cluster_index().node().storage.get())) {
      break;
    }
    read_by_tail_.merge(read);
    tail_.push_back(std::move(head_.back()));
  }
  std::ranges::reverse(tail_);
}

Likeness Lockstep::compare(const Pair& blocks, int unrolled, Count& effort, const Judge& judge) {
  variables_.clear();
  variable(*cluster_index().node().storage) = blocks.cluster;
  variable(*rank_index().node().storage) = TwinValue::same(blocks.rank);
  judge_ = &judge;
  effort_ = effort;
  verdict_ = Likeness::Alike;
  const auto differs = [&](const Variables::value_type& one) {
    return one.second.shift != 0 && read_by_tail_.contains(one.first);
  };
  if (walk(head_, unrolled) && (!blocks.are_replicas || std::ranges::any_of(variables_, differs))) {
    walk(tail_, unrolled);
  }
  effort = effort_;
  return verdict_;
}

TwinValue& Lockstep::variable(const Storage& storage) {
  const auto found = std::ranges::find(variables_, &storage, &Variables::value_type::first);
  return found != variables_.end()
             ? found->second
             : variables_.emplace_back(&storage, first_value_of(storage)).second;
}

TwinValue Lockstep::value_of(const Index& index) {
  using enum Index::Operator;
  if (const std::optional<Count> constant = index.constant()) {
    return TwinValue::same(*constant);
  }
  --effort_;
  const Index::Node& node = index.node();
  const std::vector<Index>& x = node.operands;
  if (node.op == Read && node.storage->kind != Storage::Kind::Table) {
    return x.empty() || value_of(x[0]).shift == 0 ? variable(*node.storage) : TwinValue{};
  }
  if (node.op == Read || node.op == Search || node.op == Call) {
    return looked_up(node);
  }
  const TwinValue first = value_of(x[0]);
  if (node.op == If) {
    return choice_of(first, x[1], x[2]);
  }
  if (node.op == And || node.op == Or) {
    const bool settles = node.op == Or;
    if (truth_in(first.range) == settles && truth_in(first.second()) == settles) {
      return TwinValue::same(settles ? 1 : 0);
    }
  }
  return apply(node.op, first, value_of(x[1]));
}

TwinValue Lockstep::choice_of(const TwinValue& condition, const Index& then,
                              const Index& otherwise) {
  const std::optional<bool> first = truth_in(condition.range);
  const std::optional<bool> second = truth_in(condition.second());
  if (!first || !second) {
    return condition.shift == 0 ? value_of(then).joined(value_of(otherwise)) : TwinValue{};
  }
  const TwinValue chosen = value_of(*first ? then : otherwise);
  if (first == second) {
    return chosen;
  }
  const ValueRange other = value_of(*second ? then : otherwise).second();
  return chosen.range.is_point() && other.is_point() ? TwinValue::of(chosen.range.low, other.low)
                                                     : TwinValue{};
}

TwinValue Lockstep::looked_up(const Index::Node& node) {
  std::array<boost::container::small_vector<Count, kUsualOperands>, 2> arguments;
  bool are_known = true;
  bool are_alike = true;
  for (const Index& operand : node.operands) {
    const TwinValue value = value_of(operand);
    are_known = are_known && value.is_known();
    are_alike = are_alike && value.shift == 0;
    arguments[0].push_back(value.range.low);
    arguments[1].push_back(value.second().low);
  }
  if (!are_known) {
    return are_alike ? TwinValue::any_alike() : TwinValue{};
  }
  return TwinValue::of(result_of(node, {arguments[0].data(), arguments[0].size()}),
                       result_of(node, {arguments[1].data(), arguments[1].size()}));
}

bool Lockstep::holds(Likeness likeness) {
  verdict_ = std::max(verdict_, likeness);
  return verdict_ == Likeness::Alike;
}

bool Lockstep::require_alike(std::optional<Count> shift) {
  return shift == 0 || holds(shift ? Likeness::Unlike : Likeness::Unsure);
}

bool Lockstep::walk(const std::vector<Statement>& statements, int unrolled) {
  const auto take = [&](const Statement& one) {
    const std::vector<Index>& x = one.operands;
    switch (one.verb) {
      case Verb::Assign: {
        const TwinValue value = value_of(x[0]);
        if (x.size() == 1) {
          variable(*one.target) = value;
        } else if (value.shift != 0 || value_of(x[1]).shift != 0) {
          variable(*one.target) = {};
        }
        return true;
      }
      case Verb::For:
        return count(one, unrolled);
      case Verb::While:
        return repeat(one, unrolled);
      case Verb::If:
        return branch(one, unrolled);
      case Verb::Return:
        return false;
      default:
        return walk(one.body, unrolled) && issue(one);
    }
  };
  return (--effort_ > 0 || holds(Likeness::Unlike)) && std::ranges::all_of(statements, take);
}

bool Lockstep::issue(const Statement& statement) {
  bool has_address = false;
  operands_.resize(statement.operands.size());
  for (std::size_t place = 0; place < operands_.size(); ++place) {
    const Index& operand = statement.operands[place];
    const bool is_one = is_address(statement.verb, place);
    has_address = has_address || is_one;
    if (const std::optional<Count> constant = operand.constant()) {
      operands_[place].range = {*constant, *constant};
      operands_[place].shift = 0;
    } else if (operands_[place] = value_of(operand);
               !is_one && !require_alike(operands_[place].shift)) {
      return false;
    }
  }
  if (statement.target) {
    variable(*statement.target) = TwinValue::any_alike();
  }
  return !has_address || holds((*judge_)(statement, operands_));
}

bool Lockstep::branch(const Statement& statement, int unrolled) {
  const TwinValue condition = value_of(statement.operands[0]);
  if (const std::optional<bool> taken = truth_in(condition.range);
      taken && taken == truth_in(condition.second())) {
    return walk(*taken ? statement.body : statement.otherwise, unrolled);
  }
  if (!require_alike(condition.shift)) {
    return false;
  }
  // An arm that returns is taken to go on, which only adds to what must be proved.
  Variables other = variables_;
  walk(statement.body, unrolled);
  std::swap(other, variables_);
  walk(statement.otherwise, unrolled);
  for (const auto& [storage, value] : other) {
    variable(*storage);
  }
  for (auto& [storage, value] : variables_) {
    const auto found = std::ranges::find(other, storage, &Variables::value_type::first);
    value = value.joined(found != other.end() ? found->second : first_value_of(*storage));
  }
  return verdict_ == Likeness::Alike;
}

bool Lockstep::count(const Statement& loop, int unrolled) {
  using enum Index::Operator;
  bool sets_counter = false;
  for_each_statement(loop.body, [&](const Statement& one) {
    sets_counter = sets_counter || one.target == loop.target;
  });
  const TwinValue begin = value_of(loop.operands[0]);
  const TwinValue end = value_of(loop.operands[1]);
  const TwinValue stride = value_of(loop.operands[2]);
  const TwinValue rounds =
      apply(Max, apply(DivideUp, apply(Subtract, end, begin), stride), TwinValue::same(0));
  if (!holds(sets_counter ? Likeness::Unlike : Likeness::Alike) || !require_alike(stride.shift) ||
      !require_alike(rounds.shift)) {
    return false;
  }
  const auto counter_at = [&](Count round) {
    return apply(Add, begin, apply(Multiply, stride, TwinValue::same(round)));
  };
  if (rounds.is_known() && (unrolled > 0 || rounds.range.low <= 1)) {
    for (Count round = 0; round < rounds.range.low; ++round) {
      variable(*loop.target) = counter_at(round);
      if (!walk(loop.body, unrolled - 1)) {
        return false;
      }
    }
  } else if (
      !summarise(loop, [&] {
        const Count last = counter_at(rounds.range.high - 1).range.high;
        variable(*loop.target) = {{begin.range.low, std::min(last, end.range.high)}, begin.shift};
        return true;
      })) {
    return false;
  }
  variable(*loop.target) = {{}, begin.shift};
  return true;
}

bool Lockstep::repeat(const Statement& loop, int unrolled) {
  while (unrolled > 0) {
    const TwinValue condition = value_of(loop.operands[0]);
    const std::optional<bool> goes_on = truth_in(condition.range);
    if (!goes_on || goes_on != truth_in(condition.second())) {
      break;
    }
    if (!*goes_on || !walk(loop.body, unrolled - 1)) {
      return !*goes_on;
    }
  }
  return summarise(loop, [&] { return require_alike(value_of(loop.operands[0]).shift); });
}

// Whatever the loop sets may be anything, but is taken to keep its shift until a round shows that
// it does not.
template <class BeginRound>
bool Lockstep::summarise(const Statement& loop, const BeginRound& begin_round) {
  boost::container::small_vector<Variables::value_type, kUsualOperands> carried;
  for_each_statement(loop.body, [&](const Statement& one) {
    if (one.target) {
      carried.emplace_back(one.target.get(), TwinValue{{}, variable(*one.target).shift});
    }
  });
  const auto assume = [&] {
    for (const auto& [storage, value] : carried) {
      variable(*storage) = value;
    }
  };
  for (bool is_settled = false; !is_settled;) {
    assume();
    if (begin_round()) {
      walk(loop.body, 0);
    }
    if (verdict_ != Likeness::Alike) {
      return false;
    }
    is_settled = true;
    for (auto& [storage, value] : carried) {
      if (value.shift && value.shift != variable(*storage).shift) {
        value.shift.reset();
        is_settled = false;
      }
    }
  }
  assume();
  return true;
}

}  // namespace tilesim
