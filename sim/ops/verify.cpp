#include "sim/ops/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/base/errors.hpp"
#include "sim/numerics/executor.hpp"
#include "sim/numerics/limits.hpp"
#include "sim/numerics/rounding.hpp"
#include "sim/ops/operation.hpp"
#include "sim/steps/equals.hpp"

namespace tilesim {
namespace {

constexpr std::uint64_t kSeed = 1;
// Exponentials and short sums in f32 stay well within this.
constexpr double kSinglePrecisionError = 1e-5;

// A user's formulas may be less well conditioned.
constexpr double kFormulaError = 5e-5;
// Beyond this, rounding has swamped the result.
constexpr double kMostRounding = 0.25;

// Of the progress bar. The reference takes the rest.
constexpr double kExecutingPart = 0.6;
constexpr Count kElementsPerReport = 1024;

// Roundings of either sign add up like a random walk; the bound is several deviations out.
double walk(Count roundings) {
  return roundings > 1 ? 2 * std::sqrt(real(roundings)) : 1;
}

// What rounding may cost, when the largest right value is `scale`.
double allowed_error(const Tolerance& tolerance, Dtype operands, Dtype output, Count roundings,
                     double scale) {
  const double relative = kSinglePrecisionError +
                          walk(tolerance.terms) * unit_roundoff(Dtype::F32) +
                          walk(roundings) * unit_roundoff(output) + tolerance.relative;
  const bool exact_sums = is_integer(operands) && tolerance.exact_in_integers;
  const double to_integer = is_integer(output) && !exact_sums ? 0.5 * real(roundings) : 0;
  const double subnormal = output == Dtype::Fp8 ? 0x1p-10 : output == Dtype::Fp4 ? 0.25 : 0;
  return relative * scale + to_integer + subnormal;
}

// The element that is furthest from its right value.
class Comparison {
 public:
  explicit Comparison(const TensorValues& values) : values_(values) {}

  void add(const Tensor& tensor, Count matrix, Offset at, double got, double right,
           std::optional<int> replica = {}) {
    using Limits = std::numeric_limits<float>;
    right = std::clamp<double>(right, values_.held_as(-Limits::infinity(), tensor.dtype),
                               values_.held_as(Limits::infinity(), tensor.dtype));
    const double difference = got == right ? 0 : std::abs(got - right);
    const double error = std::isnan(difference) ? HUGE_VAL : difference;
    scale_ = std::isfinite(right) ? std::max(scale_, std::abs(right)) : scale_;
    ++elements_;
    if (error > largest_) {
      largest_ = error;
      worst_ = fmt::format("{}{} is {}, and should be {:.6g}", name_of_element(tensor, matrix, at),
                           replica ? fmt::format(" at pid {}", *replica) : "",
                           std::isnan(got) ? "nan (never written, or made from what was not)"
                                           : fmt::format("{:.6g}", got),
                           right);
    }
  }

  Count elements() const { return elements_; }
  double scale() const { return scale_; }
  // `allowed` is absolute.
  Verification result(double allowed) const {
    return {largest_ <= allowed, elements_, std::max(largest_, 0.0) / scale_, allowed / scale_,
            worst_};
  }

 private:
  const TensorValues& values_;
  Count elements_ = 0;
  double largest_ = -1;
  double scale_ = std::numeric_limits<float>::min();
  std::string worst_;
};

void compare_replicas(const Program& program, TensorId id, const TensorValues& values,
                      Comparison& comparison) {
  const Tensor& tensor = program.tensors[id];
  const Placement placement = tensor.placement.value_or(Placement{Sharding::Interleaved});
  for (const Span<int> group : program.pes.groups(holders_of(placement))) {
    const Shard shard = program.pes.shard_of(group.begin, tensor.extent, placement, tensor.batch);
    const Count width = shard.columns.size();
    for (Count index = 0; index < shard.elements(); ++index) {
      const Count matrix = shard.matrices.begin + index / width / shard.rows.size();
      const Offset at{shard.rows.begin + index / width % shard.rows.size(),
                      shard.columns.begin + index % width};
      if (values.replica_at(id, matrix, at, group.begin) != 0) {
        comparison.add(tensor, matrix, at, values.get(id, matrix, at.row, at.column, group.begin),
                       values.get(id, matrix, at.row, at.column), group.begin);
      }
    }
  }
}

Verification verify_operation(const Workload& workload, const Program& program,
                              const Progress& progress) {
  TensorValues values(program, kSeed);
  const std::string hazard = execute(program, values, part_of(progress, 0, kExecutingPart));
  const Progress comparing = part_of(progress, kExecutingPart, 1);
  Comparison comparison(values);
  TensorId compared;
  const Expect expect = [&](TensorId tensor, Count matrix, Offset at, double right) {
    compared = tensor;
    comparison.add(program.tensors[tensor], matrix, at,
                   values.get(tensor, matrix, at.row, at.column), right);
    if (comparing && comparison.elements() % kElementsPerReport == 0) {
      const Tensor& whole = program.tensors[tensor];
      comparing(
          std::min(real(comparison.elements()) / real(whole.batch * whole.extent.area()), 1.0));
    }
  };
  const Tolerance tolerance = workload.op->reference(workload, program, values, expect);
  if (tolerance.in_every_replica) {
    compare_replicas(program, compared, values, comparison);
  }
  Verification result = comparison.result(
      allowed_error(tolerance, program.compute_dtype, workload.dtype_of_output(),
                    tolerance.roundings.value_or(values.most_updates() + 1), comparison.scale()));
  result.hazard = hazard;
  return result;
}

// Every replica of every shard. Without a formula, any number is right.
Comparison compare_tensor(const Program& program, TensorId id, const TensorValues& values,
                          double& flops) {
  const Tensor& tensor = program.tensors[id];
  const bool is_stated = program.source->program().tensors[id.index].equals.has_value();
  Comparison comparison(values);
  for (Count matrix = 0; matrix < tensor.batch; ++matrix) {
    const Reals right =
        is_stated ? stated_value(*program.source, id.index, matrix, values, flops) : Reals{};
    for (int member = 0; member < (tensor.placement ? program.pes.size() : 1); ++member) {
      const Shard shard =
          program.pes.shard_of(member, tensor.extent, tensor.placement.value_or(Placement{}));
      for (Count index = 0; index < shard.rows.size() * shard.columns.size(); ++index) {
        const Offset at{shard.rows.begin + index / shard.columns.size(),
                        shard.columns.begin + index % shard.columns.size()};
        const double got = values.get(id, matrix, at.row, at.column, member);
        const double any = std::isfinite(got) ? got : 0;
        comparison.add(tensor, matrix, at, got, is_stated ? right.at(at.row, at.column) : any,
                       tensor.placement ? std::optional(member) : std::nullopt);
      }
    }
  }
  return comparison;
}

// One result for each tensor that is checked, allowing for one rounding to its type.
std::vector<Verification> run_steps(const Program& program, Rounding rounding,
                                    const Progress& progress) {
  TensorValues values(program, kSeed, rounding);
  const std::string hazard = execute(program, values, part_of(progress, 0, kExecutingPart));
  Count longest = 1;
  for (const Tensor& tensor : program.tensors) {
    longest = std::max({longest, tensor.extent.rows, tensor.extent.columns});
  }
  std::vector<Verification> results;
  double flops = 0;
  const Progress comparing = part_of(progress, kExecutingPart, 1);
  const Count checked =
      std::ranges::count_if(program.source->program().tensors, &UserTensor::is_checked);
  for (TensorId id{0}; id.index < program.tensors.size(); id = id + 1) {
    if (program.source->program().tensors[id.index].is_checked) {
      const Comparison comparison = compare_tensor(program, id, values, flops);
      const double relative =
          kFormulaError + walk(longest) * unit_roundoff(Dtype::F32) +
          (rounding == Rounding::None ? 0 : unit_roundoff(program.tensors[id].dtype));
      results.push_back(comparison.result(relative * comparison.scale()));
      results.back().hazard = hazard;
      if (comparing) {
        comparing(real(std::ssize(results)) / real(checked));
      }
    }
  }
  return results;
}

// How often a user's program rounds, and what that does to its result, is measured: it is the part
// of the error that is gone when the program runs again without rounding.
Verification verify_steps(const Program& program, const Progress& progress) {
  check_cost(*program.source);
  if (std::ranges::none_of(program.source->program().tensors, &UserTensor::is_checked)) {
    throw Refusal("",
                  "--verify has no result to check. Give a tensor 'equals: FORMULA', or "
                  "'equals: any' to look only for hazards and unwritten elements.");
  }
  std::vector<Verification> results = run_steps(program, Rounding::ToEachType, progress);
  const auto may_be_rounding = [](const Verification& one) {
    return !one.passed && one.error <= kMostRounding;
  };
  if (std::ranges::any_of(results, may_be_rounding)) {
    const std::vector<Verification> unrounded = run_steps(program, Rounding::None, progress);
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (Verification& one = results[index]; may_be_rounding(one)) {
        one.tolerance = std::max(one.tolerance,
                                 one.error - unrounded[index].error + unrounded[index].tolerance);
        one.passed = one.error <= one.tolerance;
      }
    }
  }
  Verification worst = std::ranges::max(
      results, {}, [](const Verification& one) { return one.error / one.tolerance; });
  worst.elements = 0;
  for (const Verification& one : results) {
    worst.elements += one.elements;
  }
  return worst;
}

}  // namespace

void check_verifiable(const Workload& workload) {
  if (workload.op->check_verifiable != nullptr) {
    workload.op->check_verifiable(workload);
  }
  check_limit(real(work_of(workload).flops), kMostVerifiedFlops, "FLOPs");
}

Verification verify(const Workload& workload, const Program& program, const Progress& progress) {
  check_cost(program);
  Verification result = program.source ? verify_steps(program, progress)
                                       : verify_operation(workload, program, progress);
  result.passed = result.passed && result.hazard.empty();
  return result;
}

}  // namespace tilesim
