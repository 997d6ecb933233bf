#include "validation/fit/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlopt.hpp>

namespace tilesim {
namespace {

using Numbers = std::vector<double>;

constexpr int kRounds = 4;
// A slope is measured over a stride: this part of the value, and at least that part of its range.
// A shorter one would measure how ties happen to break.
constexpr double kStrideOfValue = 0.1;
constexpr double kStrideOfRange = 0.02;
// In strides, how far a round trusts the slopes. It takes the first reach that does better.
constexpr std::array kReaches{8.0, 2.0, 0.5};
// Residuals below the difference between two cards count by their square.
constexpr double kNoise = 0.01;
// A value is believed to lie about this many strides from its start, until the rows show otherwise.
// Without that, a value that few rows show would go wherever their noise takes it.
constexpr double kBelievedStrides = 3;
// A mean residual beyond this comes from wrong values, and is no reason to doubt the rows.
constexpr double kModelError = 0.04;
constexpr double kLeastGain = 1e-6;
constexpr int kMostModelEvaluations = 500;

double loss_of(const Numbers& residuals) {
  double sum = 0;
  for (const double residual : residuals) {
    sum += std::hypot(residual, kNoise);
  }
  return sum / static_cast<double>(residuals.size());
}

double stride_at(const FreeValue& value, double number) {
  const double range = value.most - value.least;
  const double stride =
      std::clamp(kStrideOfValue * number, kStrideOfRange * range, kStrideOfValue * range);
  return value.whole ? std::ceil(stride) : stride;
}

double bounded_start(const FreeValue& value) {
  return std::clamp(value.start, value.least, value.most);
}

// In units of what is believed.
double departure(const FreeValue& value, double number) {
  const double start = bounded_start(value);
  return (number - start) / (kBelievedStrides * stride_at(value, start));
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
    // The nearer the model comes to the rows, and the more of them there are, the more they count.
    belief_ = std::min(loss_of(centre_.residuals) - kNoise, kModelError) /
              static_cast<double>(centre_.residuals.size());
    for (std::size_t index = 0; index < values.size(); ++index) {
      const FreeValue& value = values[index];
      const double number = centre_.numbers[index];
      const double stride = stride_at(value, number);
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

  double cost_of(const Point& point) const {
    double cost = loss_of(point.residuals);
    for (std::size_t index = 0; index < values_.size(); ++index) {
      cost += belief_ * std::pow(departure(values_[index], point.numbers[index]), 2) / 2;
    }
    return cost;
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
    Point point = centre_;
    Numbers& residuals = point.residuals;
    for (std::size_t index = 0; index < move.size(); ++index) {
      point.numbers[index] += move[index] * strides_[index];
      for (std::size_t row = 0; row < residuals.size(); ++row) {
        residuals[row] += move[index] * slopes_[index][row];
      }
    }
    for (std::size_t index = 0; index < gradient.size(); ++index) {
      double of_rows = 0;
      for (std::size_t row = 0; row < residuals.size(); ++row) {
        of_rows += slopes_[index][row] * residuals[row] / std::hypot(residuals[row], kNoise);
      }
      const double here = departure(values_[index], point.numbers[index]);
      const double further = departure(values_[index], point.numbers[index] + strides_[index]);
      gradient[index] =
          (of_rows / static_cast<double>(residuals.size()) + belief_ * here * (further - here)) /
          kNoise;
    }
    return cost_of(point) / kNoise;
  }

  const std::vector<FreeValue>& values_;
  Point centre_;
  double belief_ = 0;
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
    if (model.cost_of(trial) < model.cost_of(best) - kLeastGain) {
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
    best.numbers.push_back(bounded_start(value));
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
