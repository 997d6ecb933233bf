#include "sim/ops/experts/routing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "sim/base/hash.hpp"
#include "sim/schedule/shares.hpp"

namespace tilesim {
namespace {

// Loads further from the mean than this many deviations are too rare for any quantile.
constexpr double kDeviations = 8;
// Of this many deals of experts to devices, the median one is typical.
constexpr std::size_t kDeals = 15;

// The binomial distribution from `first` on, up to a common factor.
std::vector<double> likelihoods(Count tokens, double chance, Count first, Count last) {
  std::vector<double> weights{1};
  for (Count load = first; load < last; ++load) {
    weights.push_back(weights.back() * static_cast<double>(tokens - load) /
                      static_cast<double>(load + 1) * chance / (1 - chance));
  }
  return weights;
}

std::vector<Count> binomial_quantiles(Count tokens, double chance, Count parts) {
  const double mean = static_cast<double>(tokens) * chance;
  const double reach = kDeviations * (std::sqrt(mean * (1 - chance)) + 1);
  const Count first = std::max<Count>(std::llround(mean - reach), 0);
  std::vector<double> below =
      likelihoods(tokens, chance, first, std::min<Count>(std::llround(mean + reach), tokens));
  std::partial_sum(below.begin(), below.end(), below.begin());
  std::vector<Count> loads;
  for (Count part = parts; part > 0; --part) {
    const double share = (static_cast<double>(part) - 0.5) / static_cast<double>(parts);
    loads.push_back(first +
                    (std::ranges::lower_bound(below, share * below.back()) - below.begin()));
  }
  return loads;
}

// Popularity lies between one token and most of them, or around one token where there are fewer
// rows than experts. These are the bounds of the law that aiconfigurator times its tables with.
std::vector<Count> power_law_quantiles(const RoutedBatch& batch) {
  const Count rows = batch.tokens * batch.chosen;
  const bool is_sparse = rows <= batch.experts;
  const double power = 1 - batch.routing.skew;
  const double least = std::pow(is_sparse ? 0.01 : 1, power);
  const double most = std::pow(is_sparse ? 2 : 0.8 * real(batch.tokens), power);
  std::vector<double> popularity;
  for (Count part = batch.experts; part > 0; --part) {
    const double share = (real(part) - 0.5) / real(batch.experts);
    popularity.push_back(std::pow(least + share * (most - least), 1 / power));
  }
  const double scale = real(rows) / std::reduce(popularity.begin(), popularity.end());
  std::vector<Count> loads(popularity.size());
  std::ranges::transform(popularity, loads.begin(), [&](double one) {
    return std::min<Count>(std::llround(one * scale), batch.tokens);
  });
  // The rows that rounding leaves over are those of the least popular, which so come first.
  if (std::reduce(loads.begin(), loads.end()) < rows) {
    std::ranges::reverse(loads);
  }
  return loads;
}

// Adds or takes rows in turn from the first expert on, until they sum to `tokens * chosen`.
void settle(std::vector<Count>& loads, const RoutedBatch& batch) {
  Count missing = batch.tokens * batch.chosen - std::reduce(loads.begin(), loads.end());
  while (missing != 0) {
    const Count step = std::max<Count>(std::abs(missing) / batch.experts, 1);
    for (Count& load : loads) {
      const Count moved =
          std::clamp(missing, -std::min(step, load), std::min(step, batch.tokens - load));
      load += moved;
      missing -= moved;
    }
  }
}

// The chance that a token passes by an expert follows from the expert's load.
Count tokens_reached(const std::vector<Count>& loads, Count tokens, Count chosen) {
  double passes = 1;
  for (const Count load : loads) {
    passes *= 1 - real(load) / real(tokens);
  }
  const Count rows = std::reduce(loads.begin(), loads.end());
  return std::max<Count>(std::llround(real(tokens) * (1 - passes)), ceil_div(rows, chosen));
}

}  // namespace

Count ExpertShare::rows() const {
  return std::reduce(loads.begin(), loads.end());
}

std::vector<Count> expert_loads(const RoutedBatch& batch) {
  std::vector<Count> loads(static_cast<std::size_t>(batch.experts));
  if (batch.routing.kind == RoutingKind::Skewed) {
    loads = power_law_quantiles(batch);
  } else if (batch.routing.kind == RoutingKind::Random && batch.chosen < batch.experts) {
    loads =
        binomial_quantiles(batch.tokens, real(batch.chosen) / real(batch.experts), batch.experts);
  }
  settle(loads, batch);
  std::erase(loads, 0);
  std::ranges::sort(loads, std::greater{});
  return loads;
}

ExpertShare fullest_share(const RoutedBatch& batch, Count devices) {
  std::vector<Count> loads = expert_loads(batch);
  if (devices == 1) {
    return {batch.experts, loads, batch.tokens};
  }
  const Count held = ceil_div(batch.experts, devices);
  loads.resize(static_cast<std::size_t>(batch.experts));
  // The standard fixes this generator's numbers, but not those of `std::shuffle`.
  std::minstd_rand random(static_cast<std::uint_fast32_t>(batch.experts));
  const bool is_even = batch.routing.kind == RoutingKind::Even;
  std::vector<ExpertShare> fullest;
  while (fullest.size() < (is_even ? 1 : kDeals)) {
    for (std::size_t left = is_even ? 0 : loads.size(); left > 1; --left) {
      std::swap(loads[left - 1], loads[random() % left]);
    }
    std::vector<ExpertShare> shares(static_cast<std::size_t>(devices), ExpertShare{held});
    for (std::size_t expert = 0; expert < loads.size(); ++expert) {
      shares[expert % shares.size()].loads.push_back(loads[expert]);
    }
    fullest.push_back(std::ranges::max(shares, {}, &ExpertShare::rows));
  }
  std::ranges::stable_sort(fullest, {}, &ExpertShare::rows);
  ExpertShare share = fullest[fullest.size() / 2];
  std::erase(share.loads, 0);
  std::ranges::sort(share.loads, std::greater{});
  share.tokens = tokens_reached(share.loads, batch.tokens, batch.chosen);
  return share;
}

std::vector<Count> loads_as_dealt(const ExpertShare& share) {
  std::vector<Count> loads = share.loads;
  loads.resize(static_cast<std::size_t>(share.experts));
  for (std::size_t index = loads.size(); index > 1; --index) {
    std::swap(
        loads[index - 1],
        loads[static_cast<std::size_t>(scattered(index) * static_cast<double>(index)) % index]);
  }
  return loads;
}

}  // namespace tilesim
