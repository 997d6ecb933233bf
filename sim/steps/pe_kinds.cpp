#include "sim/steps/pe_kinds.hpp"

#include <map>
#include <ranges>
#include <set>

namespace tilesim {
namespace {

// What the steps of a launch mention.
class Mentions {
 public:
  Mentions(const UserProgram& program, const UserLaunch& launch) {
    for_each_step(launch.steps, [&](const UserStep& step) { add(step); });
    for (const UserProgram::Parameter& parameter : std::views::reverse(program.parameters)) {
      if (names.contains(parameter.name)) {
        add(parameter.value);
      }
    }
  }

  std::set<std::string, std::less<>> names;
  // The tensors of which a step takes the PE's shard, and those of which one takes a slice.
  std::set<std::size_t> sharded;
  std::set<std::size_t> sliced;
  bool has_collective = false;

 private:
  template <class Part>
  void add(const std::optional<Part>& part) {
    if (part) {
      add(*part);
    }
  }

  template <std::ranges::range Parts>
  void add(const Parts& parts) {
    for (const auto& part : parts) {
      add(part);
    }
  }

  template <class... Parts>
  void add_all(const Parts&... parts) {
    (add(parts), ...);
  }

  void add(const Expression& one) { names.insert(one.variables().begin(), one.variables().end()); }
  void add(const Reference::Slice& slice) { add_all(slice.begin, slice.end); }
  void add(const Handle& handle) { add(handle.slot); }
  void add(const Formula& formula) { add_all(formula.operands, formula.scalars); }

  void add(const Reference& reference) {
    add_all(reference.matrix, reference.slices);
    if (reference.is_tensor) {
      (reference.slices ? sliced : sharded).insert(reference.index);
    }
  }

  void add(const UserStep& step) {
    has_collective = has_collective || step.kind == StepVerb::Collective;
    add_all(step.condition, step.source, step.target, step.handle, step.previous, step.formula,
            step.shape, step.awaited, step.number, step.end, step.stride);
  }
};

// How some tensors are cut, and whether the steps can tell where a shard starts.
struct TensorCut {
  Extent extent;
  Placement placement;
  bool shows_corner;

  bool operator==(const TensorCut&) const = default;
};

bool is_like_the_one_before(const PeSet& pes, Span<int> sip, const std::vector<TensorCut>& cuts) {
  const int before = sip.begin - sip.size();
  if (before < 0 || pes.group_of(sip.begin - 1, 1).begin != before) {
    return false;
  }
  for (int offset = 0; offset < sip.size(); ++offset) {
    if (pes.position(before + offset)[2] != pes.position(sip.begin + offset)[2]) {
      return false;
    }
  }
  return std::ranges::all_of(cuts, [&](const TensorCut& cut) {
    const Shard own = pes.shard_of(sip.begin, cut.extent, across_sips(cut.placement[0]));
    const Shard other = pes.shard_of(before, cut.extent, across_sips(cut.placement[0]));
    return own.rows.size() == other.rows.size() && own.columns.size() == other.columns.size() &&
           (!cut.shows_corner || cut.placement[0] == Sharding::Replicate);
  });
}

// Adds those of a SIP that is like the one before, and whose shards lie further on.
void repeat_corners(const PeSet& pes, Span<int> sip, const TensorCut& cut,
                    std::vector<Offset>& corners) {
  const Shard first = pes.shard_of(sip.begin, cut.extent, cut.placement);
  const std::vector<Offset> before(corners.end() - sip.size(), corners.end());
  for (const Offset corner : before) {
    corners.push_back({corner.row - before[0].row + first.rows.begin,
                       corner.column - before[0].column + first.columns.begin});
  }
}

// Those that the steps read, in order.
std::vector<std::size_t> builtins_in(const Mentions& mentions) {
  std::vector<std::size_t> builtins;
  for (std::size_t index = 0; index < names_of(Builtin{}).size(); ++index) {
    // Each PE has a seat of its own in a collective.
    if (mentions.names.contains(names_of(Builtin{})[index]) ||
        (mentions.has_collective && static_cast<Builtin>(index) == Builtin::Pid)) {
      builtins.push_back(index);
    }
  }
  return builtins;
}

}  // namespace

PeKinds::PeKinds(const BoundProgram& bound, const UserLaunch& launch)
    : cut_of_(bound.tensors().size()) {
  const Mentions mentions(bound.program(), launch);
  slices_tensors_ = !mentions.sliced.empty();
  std::vector<TensorCut> cuts;
  for (std::size_t index = 0; index < cut_of_.size(); ++index) {
    const Tensor& tensor = bound.tensors()[index];
    const auto is_named = [&](const char* part) {
      return mentions.names.contains(tensor.name + part);
    };
    const bool is_sharded = mentions.sharded.contains(index);
    const TensorCut cut{
        tensor.extent, tensor.placement.value_or(Placement{}),
        is_named(".row") || is_named(".column") || (is_sharded && mentions.sliced.contains(index))};
    if (cut.placement != Placement{} &&
        (is_sharded || cut.shows_corner || is_named(".rows") || is_named(".columns"))) {
      const auto place = static_cast<std::size_t>(std::ranges::find(cuts, cut) - cuts.begin());
      cuts.resize(std::max(cuts.size(), place + 1), cut);
      cut_of_[index] = is_sharded && !cut.shows_corner ? std::optional(place) : std::nullopt;
    }
  }
  const std::vector<std::size_t> builtins = builtins_in(mentions);
  const PeSet& pes = bound.pes();
  corners_.resize(cuts.size());
  std::map<std::vector<Count>, std::size_t> known;
  std::vector<Count> numbers;
  const auto add = [&](int member) {
    numbers.clear();
    for (const std::size_t builtin : builtins) {
      numbers.push_back(bound.builtins_of(member)[builtin]);
    }
    for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
      const Shard shard = pes.shard_of(member, cuts[cut].extent, cuts[cut].placement);
      corners_[cut].push_back({shard.rows.begin, shard.columns.begin});
      numbers.insert(numbers.end(), {shard.rows.size(), shard.columns.size()});
      if (cuts[cut].shows_corner) {
        numbers.insert(numbers.end(), {shard.rows.begin, shard.columns.begin});
      }
    }
    const std::size_t kind = known.try_emplace(numbers, kinds_.size()).first->second;
    kinds_.resize(known.size(), {member, 0});
    kind_of_.push_back(static_cast<Count>(kind));
  };
  const bool tells_sips_apart =
      !builtins.empty() && static_cast<Builtin>(builtins.front()) <= Builtin::Sip;
  for (const Span<int> sip : pes.groups(Level::Sip)) {
    if (!tells_sips_apart && is_like_the_one_before(pes, sip, cuts)) {
      const std::vector<Count> before(kind_of_.end() - sip.size(), kind_of_.end());
      kind_of_.insert(kind_of_.end(), before.begin(), before.end());
      for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
        repeat_corners(pes, sip, cuts[cut], corners_[cut]);
      }
      continue;
    }
    for (int member = sip.begin; member < sip.end; ++member) {
      add(member);
    }
  }
  for (const Count kind : kind_of_) {
    ++kinds_[static_cast<std::size_t>(kind)].pes;
  }
  if (std::ssize(kinds_) == pes.size()) {
    std::ranges::fill(cut_of_, std::nullopt);
  }
}

}  // namespace tilesim
