#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/engine/observer.hpp"
#include "sim/trace/regions.hpp"
#include "sim/trace/selection.hpp"

namespace tilesim {

// Turns what the engine does into slices, arrows and samples, and passes on those that are
// selected. It holds only the slices that are still growing.
class Tracer : public Observer {
 public:
  // `length` is about how long the run will be, which spaces the samples.
  Tracer(const Machine& machine, const Program& program, Selection selection, Time length,
         SliceSink& sink);

  void launch_begins(const Launch& launch, Time time) override;
  void role_reaches(const RolePlace& place, const Instruction* instruction, Time time) override;
  void unit_serves(int member, ResourceKind unit, Time from, Time to) override;
  void copy_flies(int member, const Copy& copy, Time issued, Time landed) override;
  void pe_spends(int member, PeState state, Time from, Time to) override;
  void totals_reach(const Totals& totals, Time time) override;

  // Passes on what is left, once the run is over.
  void finish();

 private:
  struct RoleTrace {
    // The last slice, which the next may yet extend.
    Slice last{};
    // What the role is at now; no label if that takes no time.
    Slice current{};
    BarrierId awaited_barrier{};
    std::optional<Count> awaited_lock{};
    RolePast past{};
  };

  // A place for one resident block. A PE has as many as it ever needs at once.
  struct Seat {
    Slice block{};
    std::size_t roles_left = 0;
    std::vector<RoleTrace> roles{};
  };

  struct PeTrace {
    std::vector<Seat> seats;
    Slice state;
    std::array<Slice, kResourceKindCount> units;
    std::array<const Track*, 2> flights{};
  };

  const Track& track(int member, TrackKind kind, const std::string& name, int order);
  Seat& seat_of(const RolePlace& place, Time time);
  void end_region(RoleTrace& role, Time time);
  void end_launch(Time time);
  void take_sample();
  // Joins `next` to `last` if it carries straight on, and else passes `last` on.
  void extend(Slice& last, const Slice& next);
  void pass_on(Slice slice);
  bool is_selected(const ArrowEnd& moment) const;

  const Machine& machine_;
  const Program& program_;
  Selection selection_;
  SliceSink& sink_;
  Labels labels_;
  const Label& block_label_;
  std::vector<const Label*> state_labels_;
  std::vector<const Label*> unit_labels_;
  std::map<std::tuple<int, TrackKind, std::string>, Track> tracks_;
  std::vector<PeTrace> pes_;

  const Launch* launch_ = nullptr;
  Time launch_start_{};
  std::optional<Regions> regions_;
  std::unordered_map<Count, ArrowEnd> locks_;

  Time sample_length_;
  Totals sampled_{};
  Time sampled_at_{};
  Totals latest_{};
  Time latest_at_{};
};

}  // namespace tilesim
