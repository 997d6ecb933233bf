#include "sim/ops/steps/site.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace tilesim {
namespace {

// Up to this many shapes of an irregular number each get a form of their own.
constexpr std::size_t kMostBranches = 3;

// Numbers stay below 2^54, so nothing past this is one of them.
constexpr Count kFar = Count{1} << 56;

Count times(Count a, Count b) {
  return std::clamp(apply(Index::Operator::Multiply, a, b).value_or(kFar), -kFar, kFar);
}

using Lists = std::vector<const std::vector<Count>*>;

// Lists that all go round by the same stride and modulus, as (pid + i) % pes does.
struct Rotation {
  Count stride;
  Count modulus;
};

std::optional<Rotation> rotation_of(const Lists& lists) {
  std::set<Count> rises;
  Count widest = 0;
  Count longest = 0;
  for (const std::vector<Count>* list : lists) {
    for (std::size_t place = 1; place < list->size() && rises.size() <= 2; ++place) {
      rises.insert((*list)[place] - (*list)[place - 1]);
    }
    widest = std::max(widest, std::ranges::max(*list) - std::ranges::min(*list));
    longest = std::max(longest, std::ssize(*list));
  }
  if (rises.size() != 2) {
    return std::nullopt;
  }
  const Rotation rotation{*rises.rbegin(), *rises.rbegin() - *rises.begin()};
  const bool fits = widest < rotation.modulus && times(rotation.modulus, longest) < kFar;
  return fits ? std::optional(rotation) : std::nullopt;
}

}  // namespace

void NumberByPe::set(int member, Count value) {
  if (!changes_.empty()) {
    const auto [first, start] = changes_.front();
    slope_ = slope_.value_or((value - start) / (member - first));
    is_line_ = is_line_ && start + times(*slope_, member - first) == value;
  }
  if (changes_.empty() || changes_.back().second != value) {
    changes_.emplace_back(member, value);
  }
}

Index NumberByPe::expression(const std::string& name, const KindOfPe& pes) const {
  if (changes_.size() <= 1) {
    return changes_.empty() ? 0 : changes_.front().second;
  }
  if (is_line_) {
    return (pes.own - changes_.front().first) * slope_.value_or(0) + changes_.front().second;
  }
  std::size_t change = 0;
  return tabulated(name + "_by_pe", pes.count, [&](int member) {
    change += change + 1 < changes_.size() && changes_[change + 1].first == member ? 1U : 0U;
    return changes_[change].second;
  })(pes.own);
}

void NumberColumn::note(Count value, std::span<const Count> moved) {
  least_ = std::min(least_, value);
  first_ = first_.value_or(value);
  if (lists_) {
    listed_.push_back(value - *first_);
  } else if (is_regular_) {
    fit(value - *first_, moved);
  }
}

void NumberColumn::fit(Count value, std::span<const Count> moved) {
  std::optional<std::size_t> unknown;
  for (std::size_t loop = 0; loop < moved.size(); ++loop) {
    if (std::optional<Count>& stride = strides_[loop].here; moved[loop] != 0) {
      unknown = stride ? unknown : loop;
      stride = stride.value_or(0);
      value -= times(*stride, moved[loop]);
    }
  }
  // The first move of a loop gives its stride.
  if (unknown) {
    strides_[*unknown].here = value / moved[*unknown];
    value %= moved[*unknown];
  }
  is_regular_ = value == 0;
}

void NumberColumn::end_member(int member, std::span<const Count> first_rounds) {
  Count start = std::exchange(first_, std::nullopt).value_or(0);
  if (lists_) {
    shape_of_.emplace_back(member, shapes_.try_emplace(std::exchange(listed_, {})).first);
  }
  for (std::size_t loop = 0; loop < strides_.size() && is_regular_; ++loop) {
    const std::optional<Count> stride = std::exchange(strides_[loop].here, std::nullopt);
    if (stride || first_rounds[loop] != 0) {
      strides_[loop].by_pe.set(member, stride.value_or(0));
      const Count before = times(stride.value_or(0), first_rounds[loop]);
      is_regular_ = before > -kFar && before < kFar;
      start -= before;
    }
  }
  starts_.set(member, start);
}

void NumberColumn::end_pass(const KindOfPe& pes) {
  if (is_regular_ || lists_) {
    start_ = starts_.expression(name_, pes);
  }
  starts_ = {};
  for (Stride& stride : strides_) {
    const NumberByPe by_pe = std::exchange(stride.by_pe, {});
    stride.expression = is_regular_ ? by_pe.expression(name_ + "_stride", pes) : 0;
  }
  if (lists_) {
    tabulate(pes);
  }
  lists_ = !is_regular_;
}

void NumberColumn::tabulate(const KindOfPe& pes) {
  // A list needs no room if a longer one starts with it, and in this order that is the last kept.
  Lists kept;
  for (auto& [shape, number] : std::views::reverse(shapes_)) {
    if (kept.empty() || std::ranges::mismatch(shape, *kept.back()).in1 != shape.end()) {
      kept.push_back(&shape);
    }
    number = std::ssize(kept) - 1;
  }
  // `key_of` is asked about each list in turn.
  const auto by_pe = [&](const auto& key_of) {
    std::vector<Count> keys(kept.size());
    for (std::size_t list = 0; list < kept.size(); ++list) {
      keys[list] = key_of(*kept[list]);
    }
    NumberByPe number;
    for (const auto& [member, shape] : shape_of_) {
      number.set(member, keys[static_cast<std::size_t>(shape->second)]);
    }
    return number.expression(name_ + "_list", pes);
  };
  if (kept.size() <= kMostBranches) {
    std::vector<Sequence> forms;
    const Index which = by_pe([&](const std::vector<Count>& list) {
      forms.push_back(sequence_of(name_ + "_by_visit", list));
      return std::ssize(forms) - 1;
    });
    by_visit_ = [which, forms](const Index& visit) {
      Index value = forms[0](visit);
      for (std::size_t form = 1; form < forms.size(); ++form) {
        value = choose(which == static_cast<Count>(form), forms[form](visit), value);
      }
      return value;
    };
  } else if (const std::optional<Rotation> rotation = rotation_of(kept)) {
    const Index phase =
        by_pe([](const std::vector<Count>& list) { return -std::ranges::min(list); });
    by_visit_ = [phase, turn = *rotation](const Index& visit) {
      return (phase + visit * turn.stride) % turn.modulus - phase;
    };
  } else {
    std::vector<Count> joined;
    const Index start = by_pe([&](const std::vector<Count>& list) {
      joined.insert(joined.end(), list.begin(), list.end());
      return std::ssize(joined) - std::ssize(list);
    });
    by_visit_ = [start, table = sequence_of(name_ + "_by_visit", std::move(joined))](
                    const Index& visit) { return table(start + visit); };
  }
  shape_of_ = {};
  shapes_.clear();
}

Index NumberColumn::at(std::span<const Index> rounds, const Index& visit) const {
  Index moved = is_regular_ ? 0 : by_visit_(visit);
  for (std::size_t loop = 0; loop < strides_.size(); ++loop) {
    moved = moved + rounds[loop] * strides_[loop].expression;
  }
  return moved + start_;
}

Index Site::Numbers::take(std::string_view name, std::string_view suffix, Count value,
                          bool from_least, const Index& from) {
  if (next_ == site_.columns_.size()) {
    site_.columns_.emplace_back(std::string(name).append(suffix), site_.moved_.size());
  }
  NumberColumn& column = site_.columns_[next_++];
  if (role_ == nullptr) {
    column.note(value, site_.moved_);
    return value;
  }
  return role_->let(column.name(),
                    from + column.at(rounds_, site_.visits_) - (from_least ? column.least() : 0));
}

Site::Numbers Site::visit(int member, std::span<const Count> rounds) {
  if (member_ != member) {
    end_member();
    member_ = member;
    first_rounds_.assign(rounds.begin(), rounds.end());
    moved_.resize(rounds.size());
  }
  std::ranges::transform(rounds, first_rounds_, moved_.begin(), std::minus());
  return {*this, nullptr, {}};
}

void Site::end_member() {
  if (const std::optional<int> member = std::exchange(member_, std::nullopt)) {
    for (NumberColumn& column : columns_) {
      column.end_member(*member, first_rounds_);
    }
  }
}

bool Site::end_pass(const KindOfPe& pes) {
  end_member();
  for (NumberColumn& column : columns_) {
    column.end_pass(pes);
  }
  return !std::ranges::all_of(columns_, &NumberColumn::is_regular);
}

}  // namespace tilesim
