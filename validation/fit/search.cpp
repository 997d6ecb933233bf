#include "validation/fit/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlopt.hpp>

namespace tilesim {
namespace {

using Numbers = std::vector<double>;

constexpr int kRounds = 5;
// A slope is measured over a stride: this part of the value, and at least that part of its range.
// A shorter one would measure how ties happen to break.
constexpr double kStrideOfValue = 0.1;
constexpr double kStrideOfRange = 0.02;
// In strides, how far a round trusts the slopes. It takes the first reach that does better.
constexpr std::array kReaches{8.0, 2.0, 0.5};
// Residuals below the difference between two cards count by their square.
constexpr double kNoise = 0.01;
// The loss that a stride's move must save, so that values which no row shows stay where they are.
constexpr double kInertia = 5e-6;
constexpr double kLeastGain = 1e-6;
constexpr int kMostModelEvaluations = 500;

double loss_of(const Numbers& residuals) {
  double sum = 0;
  for (const double residual : residuals) {
    sum += std::hypot(residual, kNoise);
  }
  return sum / static_cast<double>(residuals.size());
}

struct Point {
  Numbers numbers;
  Numbers residuals;
};

// The residuals around a point, as a linear function of the strides that each value moves.
class LinearModel {
 public:
  LinearModel(const std::vector<FreeValue>& values, Point centre, const Residuals& residuals)
      : values_(values), centre_(std::move(centre)) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const FreeValue& value = values[index];
      const double number = centre_.numbers[index];
      const double range = value.most - value.least;
      const double stride =
          std::clamp(kStrideOfValue * number, kStrideOfRange * range, kStrideOfValue * range);
      const double sign = number + stride <= value.most ? 1 : -1;
      Numbers moved = centre_.numbers;
      moved[index] += sign * stride;
      Numbers slopes = residuals(moved);
      std::ranges::transform(slopes, centre_.residuals, slopes.begin(),
                             [&](double there, double here) { return sign * (there - here); });
      strides_.push_back(stride);
      slopes_.push_back(std::move(slopes));
    }
  }

  Numbers best_within(double reach) {
    Numbers lower;
    Numbers upper;
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const auto strides_to = [&](double bound) {
        return std::clamp((bound - centre_.numbers[index]) / strides_[index], -reach, reach);
      };
      lower.push_back(strides_to(values_[index].least));
      upper.push_back(strides_to(values_[index].most));
    }
    nlopt::opt optimiser(nlopt::LD_SLSQP, static_cast<unsigned>(values_.size()));
    optimiser.set_lower_bounds(lower);
    optimiser.set_upper_bounds(upper);
    optimiser.set_xtol_abs(1e-4);
    optimiser.set_maxeval(kMostModelEvaluations);
    optimiser.set_min_objective(
        [](const Numbers& move, Numbers& gradient, void* model) {
          return static_cast<const LinearModel*>(model)->loss(move, gradient);
        },
        this);
    Numbers move(values_.size());
    try {
      double least_loss = 0;
      optimiser.optimize(move, least_loss);
    } catch (const nlopt::roundoff_limited&) {  // NOLINT(bugprone-empty-catch): `move` is its best.
    }
    Numbers numbers = centre_.numbers;
    for (std::size_t index = 0; index < numbers.size(); ++index) {
      numbers[index] = std::clamp(numbers[index] + move[index] * strides_[index],
                                  values_[index].least, values_[index].most);
    }
    return numbers;
  }

 private:
  // In units of the noise, since SLSQP starts by taking the curvature to be 1. NLopt leaves
  // `gradient` empty when it needs none.
  double loss(const Numbers& move, Numbers& gradient) const {
    Numbers residuals = centre_.residuals;
    double inertia = 0;
    for (std::size_t index = 0; index < move.size(); ++index) {
      inertia += kInertia * move[index] * move[index];
      for (std::size_t row = 0; row < residuals.size(); ++row) {
        residuals[row] += move[index] * slopes_[index][row];
      }
    }
    for (std::size_t index = 0; index < gradient.size(); ++index) {
      double sum = 0;
      for (std::size_t row = 0; row < residuals.size(); ++row) {
        sum += slopes_[index][row] * residuals[row] / std::hypot(residuals[row], kNoise);
      }
      gradient[index] =
          (sum / static_cast<double>(residuals.size()) + 2 * kInertia * move[index]) / kNoise;
    }
    return (loss_of(residuals) + inertia) / kNoise;
  }

  const std::vector<FreeValue>& values_;
  Point centre_;
  Numbers strides_;
  // For each value, what a stride adds to each residual.
  std::vector<Numbers> slopes_;
};

std::optional<Point> better_point(const std::vector<FreeValue>& values, const Point& best,
                                  const Residuals& residuals) {
  LinearModel model(values, best, residuals);
  for (const double reach : kReaches) {
    Point trial{model.best_within(reach), {}};
    trial.residuals = residuals(trial.numbers);
    if (loss_of(trial.residuals) < loss_of(best.residuals) - kLeastGain) {
      return trial;
    }
  }
  return std::nullopt;
}

}  // namespace

Count most_evaluations(std::size_t values) {
  return 1 + kRounds * static_cast<Count>(values + kReaches.size());
}

std::vector<double> search(const std::vector<FreeValue>& values, const Residuals& residuals) {
  Point best;
  for (const FreeValue& value : values) {
    best.numbers.push_back(std::clamp(value.start, value.least, value.most));
  }
  best.residuals = residuals(best.numbers);
  for (int round = 0; round < kRounds; ++round) {
    std::optional<Point> better = better_point(values, best, residuals);
    if (!better) {
      break;
    }
    best = std::move(*better);
  }
  return best.numbers;
}

}  // namespace tilesim
