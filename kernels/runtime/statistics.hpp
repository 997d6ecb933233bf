#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

namespace tilesim::gpu {

// All of these need at least one sample.

inline double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  const double position = fraction * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, samples.size() - 1);
  const double weight = position - static_cast<double>(below);
  return samples[below] + weight * (samples[above] - samples[below]);
}

inline double median(const std::vector<double>& samples) {
  return quantile(samples, 0.5);
}

inline double mean(const std::vector<double>& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

// The mean without the lowest and the highest twentieth, where a launch that was held up would be.
inline double trimmed_mean(const std::vector<double>& samples) {
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  const std::ptrdiff_t cut = std::ssize(sorted) / 20;
  return mean({sorted.begin() + cut, sorted.end() - cut});
}

// The interquartile range over the median.
inline double spread(const std::vector<double>& samples) {
  return (quantile(samples, 0.75) - quantile(samples, 0.25)) / median(samples);
}

}  // namespace tilesim::gpu
