#include "sim/engine/sampling/survey.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

// Over all strands. Rare items are found by the comparisons that single them out.
constexpr Count kLooks = 128;
// Over so many, it hardly matters which lanes are dealt the long items.
constexpr double kManyWaves = 256;

using Outlines = std::function<std::optional<Outline>(Count item)>;

struct ItemSequence {
  Outlines outlines;
  Span<Count> items;
  Count width;
};

// The strands' items as one sequence, from the first wave that none has begun.
ItemSequence dealt_items(const SampledWork& work, const std::vector<Strand>& strands, Deal deal) {
  const Count shortest =
      std::ranges::min(strands, {}, [](const Strand& one) { return one.items.end; }).items.end;
  std::vector<Count> leads;
  Count first = 0;
  for (const Strand& strand : strands) {
    leads.push_back(deal == Deal::ToLast ? strand.items.end - shortest : 0);
    first = std::max(first, strand.items.begin - leads.back());
  }
  const Count width = std::ssize(strands);
  return {[&work, leads, width](Count item) {
            const auto strand = static_cast<std::size_t>(item % width);
            return work.outline(strand, item / width + leads[strand]);
          },
          {first * width, shortest * width},
          width};
}

ItemSequence own_items(const SampledWork& work, const std::vector<Strand>& strands,
                       std::size_t strand) {
  return {std::bind_front(&SampledWork::outline, &work, strand), strands[strand].items,
          static_cast<Count>(strands[strand].lanes.size())};
}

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

std::optional<Rhythm> rhythm_of(const ItemSequence& sequence, Deal deal, Repetition pattern) {
  const Count first = sequence.items.begin;
  const auto length_of = [&](Count item) {
    return sequence.outlines(item).value_or(Outline()).inner_rounds;
  };
  const Count periods = (pattern.end - 1 - first) / pattern.period;
  if (periods <= 2) {
    return std::nullopt;
  }
  const double waves = real(pattern.end - first) / real(sequence.width);
  const bool is_level = are_equally_long(length_of, first, pattern.period);
  // Then the lane that ends last is the one that was dealt the most, which no sample shows.
  if (deal != Deal::None && waves < kManyWaves && !is_level) {
    return std::nullopt;
  }
  return Rhythm{pattern.period, deal, waves,
                length_of(first) != length_of(first + periods * pattern.period), is_level};
}

}  // namespace

std::vector<Rhythm> find_rhythms(const SampledWork& work, Count effort) {
  std::vector<Rhythm> rhythms;
  const auto add = [&](const ItemSequence& sequence, Deal deal) {
    Count left = effort;
    for (const Repetition pattern :
         find_repetitions(digests_of(sequence.outlines, left), sequence.items)) {
      if (const std::optional<Rhythm> rhythm = rhythm_of(sequence, deal, pattern)) {
        rhythms.push_back(*rhythm);
      }
    }
  };
  const std::vector<Strand> strands = work.strands();
  if (work.may_be_dealt_out()) {
    add(dealt_items(work, strands, Deal::FromFirst), Deal::FromFirst);
    if (std::ranges::any_of(strands, [&](const Strand& one) {
          return one.items.end != strands.front().items.end;
        })) {
      add(dealt_items(work, strands, Deal::ToLast), Deal::ToLast);
    }
  }
  add(own_items(work, strands, 0), Deal::None);
  return rhythms;
}

double confirmed_waves(const SampledWork& work, const Rhythm& rhythm, double waves,
                       std::span<const double> speeds) {
  Count effort = kNoLimit;
  // Then no item can be taken to be like its neighbours.
  const bool reads_tables = work.any(&BodyFlow::reads_tables);
  const auto keep_to = [&](const ItemSequence& sequence, double speed, Count looks) {
    const Count first = sequence.items.begin;
    const Count size =
        std::max<Count>(std::llround(std::ceil(waves * speed)), 2 * rhythm.period + 1);
    const Count end = end_of_repetition(digests_of(sequence.outlines, effort),
                                        {first, std::min(sequence.items.end, first + size)},
                                        rhythm.period, reads_tables ? kNoLimit : looks);
    waves = std::min(waves, real(end - first) / speed);
  };
  const std::vector<Strand> strands = work.strands();
  if (rhythm.deal != Deal::None) {
    keep_to(dealt_items(work, strands, rhythm.deal),
            std::ranges::max(speeds) * real(std::ssize(strands)), kLooks);
  }
  for (std::size_t strand = 0; rhythm.deal == Deal::None && strand < strands.size(); ++strand) {
    keep_to(own_items(work, strands, strand), speeds[strand],
            ceil_div(kLooks, std::ssize(strands)));
  }
  return waves;
}

}  // namespace tilesim
