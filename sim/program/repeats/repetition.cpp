#include "sim/program/repeats/repetition.hpp"

#include <algorithm>
#include <unordered_map>

#include "sim/base/hash.hpp"

namespace tilesim {
namespace {

constexpr int kMostLevels = 6;
// Enough to see a pattern in runs of unequal lengths, such as 3, 4, 4, 3, 4, 4.
constexpr std::size_t kBreaksFollowed = 6;
constexpr std::size_t kFewestBreaks = 4;

// The guess that items repeat with a period. Its first two periods define it.
class Pattern {
 public:
  Pattern(const Digests& digests, Count begin, Count period)
      : digests_(digests), begin_(begin), period_(period) {}

  bool holds_at(Count item) {
    const Count first = begin_ + (item - begin_) % period_;
    auto [line, is_new] = lines_.try_emplace(first);
    if (is_new) {
      const std::optional<std::uint64_t> start = digests_(first);
      const std::optional<std::uint64_t> next = start ? digests_(first + period_) : std::nullopt;
      line->second = next ? std::optional(Line{*start, *next - *start}) : std::nullopt;
    }
    const auto periods = static_cast<std::uint64_t>((item - first) / period_);
    return line->second && digests_(item) == line->second->start + periods * line->second->step;
  }

  // Or `end`, if it finds none.
  Count first_break(Count end) {
    Count good = begin_ + 2 * period_ - 1;
    Count bad = end;
    for (Count step = 1; good + 1 < bad;) {
      const Count item = bad == end ? std::min(good + step, end - 1) : good + (bad - good) / 2;
      (holds_at(item) ? good : bad) = item;
      step = std::min(2 * step + 1, end);
    }
    return bad;
  }

 private:
  struct Line {
    std::uint64_t start;
    std::uint64_t step;
  };

  const Digests& digests_;
  Count begin_;
  Count period_;
  std::unordered_map<Count, std::optional<Line>> lines_;
};

// The distances between the breaks of a pattern are candidates for the period of the next.
std::optional<Repetition> next_level(const Digests& digests, Span<Count> items, Repetition inner) {
  std::vector<Count> breaks{inner.end};
  while (breaks.back() < items.end && breaks.size() <= kBreaksFollowed) {
    breaks.push_back(Pattern(digests, breaks.back(), inner.period).first_break(items.end));
  }
  breaks.pop_back();
  if (breaks.size() < kFewestBreaks) {
    return std::nullopt;
  }
  std::optional<Repetition> best;
  const auto proven = [](const Repetition& one) { return one.end - 2 * one.period; };
  for (std::size_t earlier = breaks.size() - 2; earlier > 0; --earlier) {
    const Count period = breaks.back() - breaks[earlier];
    const Repetition tried{period, Pattern(digests, items.begin, period).first_break(items.end)};
    best = !best || proven(tried) > proven(*best) ? tried : best;
    if (items.end - best->end <= best->period) {
      break;
    }
  }
  return best;
}

}  // namespace

std::vector<Repetition> find_repetitions(const Digests& digests, Span<Count> items) {
  std::vector<Repetition> found{{1, Pattern(digests, items.begin, 1).first_break(items.end)}};
  for (int level = 1; level < kMostLevels; ++level) {
    const std::optional<Repetition> outer = next_level(digests, items, found.back());
    if (!outer) {
      break;
    }
    found.push_back(*outer);
  }
  return found;
}

Count end_of_repetition(const Digests& digests, Span<Count> items, Count period, Count looks) {
  if (items.size() <= 2 * period) {
    return items.begin;
  }
  Pattern pattern(digests, items.begin, period);
  const Count end = pattern.holds_at(items.end - 1) ? items.end : pattern.first_break(items.end);
  const Count size = end - items.begin;
  looks = std::min(looks, size);
  for (Count look = 0; look < looks; ++look) {
    const Span<Count> part = EvenShares<Count>{size, looks}.of(look);
    const Count item =
        items.begin + part.begin +
        static_cast<Count>(scattered(static_cast<std::uint64_t>(look)) * real(part.size()));
    if (!pattern.holds_at(item)) {
      // A pattern that fails here and there holds only as far as every item is looked at.
      return looks == size ? item : items.begin;
    }
  }
  return end;
}

}  // namespace tilesim
