#pragma once

#include <span>

#include "sim/program/repeats/outline.hpp"
#include "sim/program/repeats/repetition.hpp"

namespace tilesim {

// A sequence of items, and the lanes that take them in turn: a queue of clusters with its places on
// PEs, or the rounds of one cluster's loops. In a wave, each lane takes one item.
struct Strand {
  // Those that have not begun, and could be left out.
  Span<Count> items;
  Span<std::size_t> lanes;
};

// What the order in which lanes end decides.
enum class Sequel : std::uint8_t {
  None,
  // Which lane takes which item next. No estimate of a drift is good enough for that.
  Items,
  // Also which blocks of a last wave have a PE to themselves, and so run away from those that they
  // share data with. Any gap may change that.
  Paces
};

// Work of which a `WaveSampler` may leave out a part.
class SampledWork {
 public:
  virtual std::vector<Strand> strands() const = 0;
  virtual std::optional<Outline> outline(std::size_t strand, Count item) const = 0;
  // Whether the code of any item has this property.
  virtual bool any(bool BodyFlow::*property) const = 0;
  // Whether the strands may be one sequence that is dealt out to them, as to persistent blocks.
  virtual bool may_be_dealt_out() const { return false; }
  virtual Sequel sequel() const { return Sequel::None; }
  // Whether nothing else has run beside it since then.
  virtual bool is_alone_since(Time /*since*/) const { return true; }

  // How many of a strand's next items can be left out, up to `most`. Absent if none ever can.
  virtual std::optional<Count> plan_gap(std::size_t strand, Count most) = 0;
  // Leaves out what was planned, and holds up each lane's next item.
  virtual void open_gap(std::size_t strand, std::span<const Time> delays) = 0;

 protected:
  ~SampledWork() = default;
};

}  // namespace tilesim
