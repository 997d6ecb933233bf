#pragma once

#include <string>

#include "sim/engine/statistics.hpp"

// A run as a timeline shows it: slices on tracks, arrows between them, and counters.
namespace tilesim {

// In the order in which a PE's tracks are shown. Only the slices of `Copies` overlap.
enum class TrackKind { Launch, State, Block, Role, Unit, Copies };
constexpr auto names_of(TrackKind) {
  return std::array{"launch", "state", "block", "role", "unit", "copy"};
}

inline constexpr int kWholeMachine = -1;

struct Track {
  // Tracks are numbered from 0, as they appear.
  int id = 0;
  int member = kWholeMachine;
  TrackKind kind = TrackKind::Launch;
  std::string name;
  // Its place among the PE's tracks; there are gaps.
  int order = 0;
};

struct Label {
  int id = 0;
  std::string name;
  // The state that it is most like, which gives it its colour.
  PeState state = PeState::Idle;
};

struct Slice {
  const Track* track = nullptr;
  const Label* label = nullptr;
  Time from{};
  Time to{};
  // Of a block or a lock; negative for anything else.
  Count number = -1;
};

struct ArrowEnd {
  const Track* track = nullptr;
  Time time{};
};

// From where a lock was set to where a waiter saw it.
struct Arrow {
  ArrowEnd from;
  ArrowEnd to;
  Count lock = 0;
};

// The means over a stretch of time. Rates are in bytes a second.
struct Sample {
  Time from{};
  Time to{};
  Frequency clock;
  double memory_rate = 0;
  double cache_rate = 0;
};

// Tracks and labels last as long as the tracer that made them.
class SliceSink {
 public:
  SliceSink() = default;
  SliceSink(const SliceSink&) = delete;
  SliceSink& operator=(const SliceSink&) = delete;
  virtual ~SliceSink() = default;

  virtual void add(const Slice& slice) = 0;
  virtual void add(const Arrow& arrow) = 0;
  virtual void add(const Sample& sample) = 0;
};

}  // namespace tilesim
