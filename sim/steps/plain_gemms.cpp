#include "sim/steps/plain_gemms.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sim/base/errors.hpp"
#include "sim/program/instruction.hpp"
#include "sim/steps/pe_kinds.hpp"
#include "sim/steps/walker.hpp"

namespace tilesim {
namespace {

// Any would do: a program that is plain GEMMs is so in every tiling.
constexpr PipelineTiling kAnyTiling{{32, 32}, 64, 4};
// A PE that takes more steps than this has a kernel of its own to show.
constexpr Count kMostPlainSteps = 4096;

// A tensor and one of its matrices.
using MatrixOf = std::pair<std::size_t, Count>;

struct Factors {
  MatrixOf a;
  MatrixOf b;
  bool transpose_a;
  bool transpose_b;

  bool operator==(const Factors&) const = default;
};

// What each result is the product of.
using Products = std::map<MatrixOf, Factors>;

bool is_lone_product(const Formula& formula) {
  return formula.nodes.size() == 3 && formula.operands.size() == 2 &&
         formula.nodes.back().function == MatrixFunction::Matmul;
}

Rectangle as_used(const Place& place) {
  return {swapped_if(place.transposed, place.origin), place.shape()};
}

// Follows one PE's data from the inputs, through its scratchpad, to the results.
class Dataflow {
 public:
  Dataflow(const BoundProgram& bound, Products& products) : bound_(bound), products_(products) {}

  // False if the action does anything but fetch a factor, multiply, store a product or wait.
  bool follow(const Action& action) {
    const StepVerb verb = action.step->kind;
    if (verb == StepVerb::Wait || (verb != StepVerb::Barrier && !action.has_work())) {
      return true;
    }
    if (verb == StepVerb::Load) {
      return hold(action, {action.source, std::nullopt});
    }
    if (verb == StepVerb::Store) {
      const auto held = values_.find({action.source.index, action.source.matrix});
      return held != values_.end() && held->second.second &&
             size_of(action.source.dtype) >= size_of(action.target.dtype) &&
             action.source.extent ==
                 Extent{held->second.first.shape().rows, held->second.second->shape().columns} &&
             write(action.target, held->second.first, *held->second.second);
    }
    if (verb != StepVerb::Compute || !is_lone_product(*action.step->formula)) {
      return false;
    }
    const std::optional<Place> a = in_memory(action.operands[0]);
    const std::optional<Place> b = in_memory(action.operands[1]);
    return a && b &&
           (action.target.in_memory ? write(action.target, *a, *b) : hold(action, {*a, b}));
  }

  // Whether the PE wrote just its shard of every result.
  bool covers_shards(int member) {
    return std::ranges::all_of(products_, [&](const auto& product) {
      const Tensor& tensor = bound_.tensors()[product.first.first];
      const Place place{true, product.first.first, 0, tensor.dtype, {}, tensor.extent};
      const Rectangle shard = as_used(bound_.shard_of(place, member, Level::Pe));
      Count inside = 0;
      Count all = 0;
      for (const Rectangle& part : written_[product.first]) {
        inside += overlap_of(part, shard).extent.area();
        all += part.extent.area();
      }
      return inside == all && all == shard.extent.area();
    });
  }

 private:
  // A copy of the first, or the product of the two.
  using Value = std::pair<Place, std::optional<Place>>;

  bool hold(const Action& action, const Value& value) {
    values_.insert_or_assign({action.target.index, action.target.matrix}, value);
    return !action.step->target->slices;
  }

  std::optional<Place> in_memory(const Place& operand) const {
    if (operand.in_memory) {
      return operand;
    }
    const auto held = values_.find({operand.index, operand.matrix});
    if (held == values_.end() || held->second.second) {
      return std::nullopt;
    }
    Place place = held->second.first.part(operand.origin, operand.extent);
    place.transposed = operand.transposed;
    return place;
  }

  // Whether the result is where it belongs, is summed over all of k, and is written only once.
  bool write(const Place& target, const Place& a, const Place& b) {
    const Factors factors{{a.index, a.matrix}, {b.index, b.matrix}, a.transposed, b.transposed};
    const Extent whole_a = bound_.tensors()[a.index].extent;
    const Rectangle left = as_used(a);
    const Rectangle right = as_used(b);
    const Rectangle result = as_used(target);
    std::vector<Rectangle>& written = written_[{target.index, target.matrix}];
    const bool is_new = std::ranges::all_of(written, [&](const Rectangle& part) {
      return overlap_of(part, result).extent.area() == 0;
    });
    written.push_back(result);
    return is_new && left.extent.columns == swapped_if(a.transposed, whole_a).columns &&
           left.origin.row == result.origin.row && right.origin.column == result.origin.column &&
           products_.try_emplace({target.index, target.matrix}, factors).first->second == factors;
  }

  const BoundProgram& bound_;
  Products& products_;
  std::map<SlotOf, Value> values_;
  std::map<MatrixOf, std::vector<Rectangle>> written_;
};

// Empty if some PE does anything but compute its shards of products.
Products products_of(const BoundProgram& bound) {
  Products products;
  const PeKinds kinds(bound, bound.program().launches.front());
  for (int member = 0; member < bound.pes().size(); ++member) {
    // Whether whole shards fit each other follows from their placements, which are checked later.
    if (!kinds.slices_tensors() &&
        kinds.all()[static_cast<std::size_t>(kinds.kind_of(member))].member != member) {
      continue;
    }
    Dataflow flow(bound, products);
    Walker walker(bound, bound.program().launches.front(), member, true);
    const std::size_t known = products.size();
    while (const Action* action = walker.next()) {
      if (walker.steps_taken() > kMostPlainSteps || !flow.follow(*action)) {
        return {};
      }
    }
    // The first PE's shards are never empty, so it meets every result.
    if (!flow.covers_shards(member) || (member > 0 && products.size() != known)) {
      return {};
    }
  }
  return products;
}

// Absent unless the tensor is one that a GEMM kernel could have as that operand.
std::optional<PlainGemms::Operand> operand_of(const BoundProgram& bound, std::size_t index,
                                              bool transposed, bool is_result) {
  const UserTensor& written = bound.program().tensors[index];
  const Tensor& tensor = bound.tensors()[index];
  if (written.shape_dependence != Dependence::File || !tensor.placement ||
      tensor.home != Home::Memory || written.is_written != is_result ||
      (!is_result && tensor.contents != Contents::Input)) {
    return std::nullopt;
  }
  return PlainGemms::Operand{tensor.dtype, swapped_if(transposed, tensor.extent),
                             transposed ? transpose_of(*tensor.placement) : *tensor.placement,
                             transposed};
}

// Whether --verify would hold the result to this very product.
bool is_stated_rightly(const UserProgram& program, std::size_t result, const Factors& factors) {
  const std::optional<Formula>& equals = program.tensors[result].equals;
  const auto is_factor = [](const Reference& named, MatrixOf factor, bool transposed) {
    return named.index == factor.first && named.transposed == transposed && !named.slices;
  };
  return !equals || (is_lone_product(*equals) &&
                     is_factor(equals->operands[0], factors.a, factors.transpose_a) &&
                     is_factor(equals->operands[1], factors.b, factors.transpose_b));
}

// Whether the shards of A and B are what the shard of C needs, and no two PEs do the same work.
bool shards_agree(const PlainGemms& gemms, const PeSet& pes) {
  using enum Sharding;
  for (std::size_t level = pes.sips() > 1 ? 0 : 1; level < Placement().size(); ++level) {
    const std::array cuts{gemms.a.placement[level], gemms.b.placement[level],
                          gemms.c.placement[level]};
    if (cuts != std::array{Replicate, ColumnWise, ColumnWise} &&
        cuts != std::array{RowWise, Replicate, RowWise}) {
      return false;
    }
  }
  return gemms.a.extent.columns == gemms.b.extent.rows &&
         gemms.c.extent == Extent{gemms.a.extent.rows, gemms.b.extent.columns};
}

std::optional<PlainGemms> as_batch(const BoundProgram& bound, const Products& products) {
  std::optional<PlainGemms> gemms;
  std::array<std::set<MatrixOf>, 2> used;
  for (const auto& [result, factors] : products) {
    const auto a = operand_of(bound, factors.a.first, factors.transpose_a, false);
    const auto b = operand_of(bound, factors.b.first, factors.transpose_b, false);
    const auto c = operand_of(bound, result.first, false, true);
    if (!a || !b || !c || !is_stated_rightly(bound.program(), result.first, factors) ||
        (gemms && std::tie(*a, *b, *c) != std::tie(gemms->a, gemms->b, gemms->c))) {
      return std::nullopt;
    }
    used[0].insert(factors.a);
    used[1].insert(factors.b);
    gemms = {*a, *b, *c, std::ssize(products), used[0].size() < used[1].size()};
  }
  Count checked = 0;
  for (std::size_t index = 0; index < bound.tensors().size(); ++index) {
    const UserTensor& tensor = bound.program().tensors[index];
    checked += tensor.is_written || tensor.is_checked ? bound.tensors()[index].batch : 0;
  }
  const bool each_once =
      gemms && checked == gemms->batch && used[1].size() == products.size() &&
      used[0].size() == (gemms->share_a ? 1 : products.size()) &&
      std::ranges::none_of(used[0], [&](MatrixOf a) { return used[1].contains(a); });
  return each_once && shards_agree(*gemms, bound.pes()) ? gemms : std::nullopt;
}

}  // namespace

std::optional<PlainGemms> as_plain_gemms(const std::shared_ptr<const UserProgram>& program,
                                         const PeSet& pes) {
  Frame frame(program->variables);
  set_parameters(*program, Dependence::File, frame);
  for (const UserTensor& tensor : program->tensors) {
    if (tensor.shape_dependence == Dependence::File) {
      sized(tensor, frame);
    }
  }
  const UserLaunch& launch = program->launches.front();
  if (program->launches.size() > 1 || !launch.host_writes.empty() || !launch.host_reads.empty()) {
    return std::nullopt;
  }
  try {
    const BoundProgram bound(program, pes, kAnyTiling);
    return as_batch(bound, products_of(bound));
  } catch (const InputError&) {
    // Lowering the steps reports it, if it holds on the machine and in the tiling that run them.
    return std::nullopt;
  }
}

}  // namespace tilesim
