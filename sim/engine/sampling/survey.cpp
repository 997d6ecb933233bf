#include "sim/engine/sampling/survey.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

// Over all strands. Rare items are found by the comparisons that single them out.
constexpr Count kLooks = 128;

using Outlines = std::function<std::optional<Outline>(Count item)>;

// The strands' items as one sequence, from the first wave that none has begun.
Span<Count> dealt_items(const std::vector<Strand>& strands) {
  Span<Count> waves{0, kNoLimit};
  for (const Strand& strand : strands) {
    waves = {std::max(waves.begin, strand.items.begin), std::min(waves.end, strand.items.end)};
  }
  return {waves.begin * std::ssize(strands), waves.end * std::ssize(strands)};
}

Outlines dealt_outlines(const SampledWork& work, const std::vector<Strand>& strands) {
  return [&work, width = std::ssize(strands)](Count item) {
    return work.outline(static_cast<std::size_t>(item % width), item / width);
  };
}

// Otherwise the lane that ends last is the one that was dealt the most, which no sample shows.
bool are_equally_long(const std::function<Count(Count)>& length_of, Count first, Count period) {
  constexpr double kTolerance = 0.01;
  const Count looks = std::min(period, kLooks);
  const double usual = real(length_of(first));
  for (Count look = 1; look < looks; ++look) {
    if (std::abs(real(length_of(first + look * period / looks)) - usual) > kTolerance * usual) {
      return false;
    }
  }
  return true;
}

Digests digests_of(const Outlines& outlines, Count& effort) {
  return [outlines, &effort](Count item) -> std::optional<std::uint64_t> {
    const std::optional<Outline> outline = effort > 0 ? outlines(item) : std::nullopt;
    effort -= outline ? outline->effort : 0;
    return outline ? std::optional(outline->digest) : std::nullopt;
  };
}

}  // namespace

std::vector<Rhythm> find_rhythms(const SampledWork& work, Count effort) {
  std::vector<Rhythm> rhythms;
  const auto add = [&](const Outlines& outlines, Span<Count> items, Count width,
                       bool is_dealt_out) {
    Count left = effort;
    for (const auto [period, end] : find_repetitions(digests_of(outlines, left), items)) {
      const auto length_of = [&](Count item) {
        return outlines(item).value_or(Outline()).inner_rounds;
      };
      const Count periods = (end - 1 - items.begin) / period;
      if (periods > 2 && (!is_dealt_out || are_equally_long(length_of, items.begin, period))) {
        rhythms.push_back({period, is_dealt_out, real(end - items.begin) / real(width),
                           length_of(items.begin) != length_of(items.begin + periods * period)});
      }
    }
  };
  const std::vector<Strand> strands = work.strands();
  if (work.may_be_dealt_out()) {
    add(dealt_outlines(work, strands), dealt_items(strands), std::ssize(strands), true);
  }
  add(std::bind_front(&SampledWork::outline, &work, 0), strands.front().items,
      static_cast<Count>(strands.front().lanes.size()), false);
  return rhythms;
}

double confirmed_waves(const SampledWork& work, const Rhythm& rhythm, double waves,
                       std::span<const double> speeds) {
  Count effort = kNoLimit;
  // Then no item can be taken to be like its neighbours.
  const bool reads_tables = work.any(&BodyFlow::reads_tables);
  const auto extent = [&](const Digests& digests, Span<Count> items, double wanted, Count looks) {
    const Count size = std::max<Count>(std::llround(std::ceil(wanted)), 2 * rhythm.period + 1);
    items.end = std::min(items.end, items.begin + size);
    return real(end_of_repetition(digests, items, rhythm.period, reads_tables ? kNoLimit : looks) -
                items.begin);
  };
  const std::vector<Strand> strands = work.strands();
  if (rhythm.is_dealt_out) {
    const double speed = std::ranges::max(speeds) * real(std::ssize(strands));
    const Digests digests = digests_of(dealt_outlines(work, strands), effort);
    return std::min(waves, extent(digests, dealt_items(strands), waves * speed, kLooks) / speed);
  }
  for (std::size_t strand = 0; strand < strands.size(); ++strand) {
    const Digests digests =
        digests_of(std::bind_front(&SampledWork::outline, &work, strand), effort);
    const double items = extent(digests, strands[strand].items, waves * speeds[strand],
                                ceil_div(kLooks, std::ssize(strands)));
    waves = std::min(waves, items / speeds[strand]);
  }
  return waves;
}

}  // namespace tilesim
