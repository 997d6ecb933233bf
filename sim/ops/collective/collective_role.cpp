
#include "sim/ops/collective/collective.hpp"
#include "sim/program/schedules.hpp"

namespace tilesim {

// Writes one PE's lines. It takes its items round by round, step by step, and within a step slice
// by slice. Each is fetched into a slot of the sums, and worked on `prefetch` items later.
class Collective::Writer {
 public:
  Writer(const Collective& collective, RoleBuilder& role, const Part& part)
      : collective_(collective),
        call_(collective.call_),
        role_(role),
        part_(part),
        members_(tabulated("members", static_cast<int>(collective.seats_.size()),
                           [&](int seat) {
                             const auto lanes = static_cast<std::size_t>(collective.lanes_);
                             const auto index = static_cast<std::size_t>(seat);
                             return call_.devices[index / lanes][index % lanes] -
                                    call_.devices[0][0];
                           })),
        steps_("step_in", collective.sum_slots_),
        slices_("slice_in", collective.sum_slots_),
        loads_("loads_into", collective.sum_slots_),
        departures_("departures_from", collective.sum_slots_),
        kept_("latest_slot", call_.stages),
        arrivals_(VariableArray("arrivals", 1)[0]),
        fetched_(role.variable("fetched")),
        done_(role.variable("done")) {}

  void write() {
    const CollectivePlan& plan = collective_.plan_;
    const Count rounds =
        ceil_div(collective_.slices_, call_.stages) + (collective_.lags_ ? plan.longest_lag() : 0);
    const Count draining = ceil_div(call_.style.prefetch, plan.steps() * call_.stages);
    role_.loop("round", rounds + draining, [&](const Index& round) {
      role_.loop("step", plan.steps(), [&](const Index& index) {
        const CollectiveStep step = plan.step(role_, part_.device, index);
        const Index first = (round - (collective_.lags_ ? step.lag : 0)) * call_.stages;
        role_.loop("stage", call_.stages, [&](const Index& stage) {
          role_.label("fetch", [&] { fetch(step, index, role_.let("slice", first + stage)); });
          role_.branch(fetched_ - done_ > (round < rounds) * call_.style.prefetch,
                       [&] { work_on_next(); });
        });
      });
    });
    role_.loop("slot", collective_.sum_slots_, [&](const Index& slot) { wait_until_free(slot); });
    if (!call_.alone) {
      role_.fence();
    }
  }

 private:
  // A lane's part of one slice of a shard. It is empty unless both sides of its box are above 0.
  struct Slice {
    // Where the shard starts in a device's whole, and the slice in the shard.
    IndexPair shard;
    IndexPair at;
    IndexPair box;
  };

  struct Item {
    CollectiveStep step;
    Index slot;
    IndexPair box;
  };

  Slice slice_of(const Index& shard, const Index& slice) {
    const Region& whole = call_.op == CollectiveOp::AllGather ? call_.outputs[0] : call_.inputs[0];
    const Index number = role_.let("shard", shard);
    const auto cut = [&](Count size, bool is_cut) {
      return is_cut ? sized_share_of(size, collective_.plan_.shards(), number)
                    : SizedShare{0, size};
    };
    const SizedShare rows = cut(whole.rows.size(), !call_.shards_by_columns);
    const SizedShare columns = cut(whole.columns.size(), call_.shards_by_columns);
    const Count teams = collective_.teams_;
    const SizedShare own = sized_share_of(role_.let("width", columns.size),
                                          collective_.lanes_ / teams, part_.lane / teams);
    const Extent most = collective_.slice_;
    const Count in_row = collective_.slices_in_row_;
    const Index row =
        role_.let("row", collective_.slices_ == in_row ? 0 : slice / in_row * most.rows);
    const Index column = role_.let("column", slice % in_row * most.columns);
    const auto side = [](const Index& size, const Index& begin, Count longest) {
      return (size % longest).is(0) && !size.is(0) ? longest : min(size - begin, longest);
    };
    return {{rows.begin, columns.begin},
            {row, own.begin + column},
            {role_.let("rows", side(rows.size, row, most.rows)),
             role_.let("columns", side(own.size, column, most.columns))}};
  }

  void fetch(const CollectiveStep& step, const Index& index, const Index& number) {
    // What a device sends in step i of a direct exchange, its peer receives in step i + devices.
    const Index is_own_teams = (index - part_.lane) % collective_.teams_ == 0;
    const Index is_busy = step.loads || step.from.count > 0;
    role_.branch(number >= 0 && number < collective_.slices_ && is_busy && is_own_teams, [&] {
      const Slice slice = slice_of(step.shard, number);
      role_.branch(slice.box.row > 0 && slice.box.column > 0, [&] {
        const Index slot = role_.let("slot", fetched_ % collective_.sum_slots_);
        role_.branch(fetched_ >= collective_.sum_slots_, [&] { wait_until_free(slot); });
        role_.branch(step.loads, [&] {
          copy(collective_.load_, part_.input, call_.op != CollectiveOp::AllGather, slice, slot,
               collective_.loaded_);
          role_.set(loads_[slot], loads_[slot] + 1);
        });
        role_.set(steps_[slot], index);
        role_.set(slices_[slot], number);
        role_.set(fetched_, fetched_ + 1);
      });
    });
  }

  void work_on_next() {
    const Index slot = role_.let("slot", done_ % collective_.sum_slots_);
    const CollectiveStep step =
        collective_.plan_.step(role_, part_.device, role_.let("step", steps_[slot]));
    const Slice slice = slice_of(step.shard, slices_[slot]);
    const Item item{step, slot, slice.box};
    const Index kept = kept_[slices_[slot] % call_.stages];
    role_.branch(step.keeps, [&] { role_.vector(collective_.keep_, {slot, kept}); });
    role_.set(kept, slot);
    role_.label("receive", [&] { receive(item); });
    role_.label("send", [&] {
      for_each("peer", step.to.count, collective_.plan_.is_relay(), [&](const Index& peer) {
        role_.send(
            message(item, step.to, peer, {collective_.sums_, slot}, collective_.free_ + slot));
      });
      role_.branch(step.stores, [&] {
        copy(collective_.store_, part_.output, call_.op != CollectiveOp::ReduceScatter, slice, slot,
             collective_.free_);
      });
      role_.set(departures_[slot], departures_[slot] + step.to.count + step.stores);
      // Through a switch, other threads receive than send.
      if (call_.style.by_threads && !is_direct(call_.algorithm)) {
        wait_until_free(slot);
      }
    });
    role_.set(done_, done_ + 1);
  }

  void receive(const Item& item) {
    const CollectiveStep& step = item.step;
    // With nothing to add it to, the first message goes straight into the sums.
    const Index first = role_.let("is_new", !(step.loads || step.keeps));
    role_.branch(first, [&] {
      role_.receive(
          message(item, step.from, 0, {collective_.sums_, item.slot}, collective_.received_));
      wait_for_messages(1);
    });
    const Count most = collective_.incoming_slots_;
    if (collective_.plan_.widest_step() <= most) {
      add(item, first, collective_.plan_.adds() ? step.from.count - first : 0);
      return;
    }
    role_.loop("first", first, max(step.from.count, first + 1), most,
               [&](const Index& begin) { add(item, begin, min(step.from.count - begin, most)); });
  }

  // Adds the messages of `count` senders, from the `first` on, to what was loaded or kept.
  void add(const Item& item, const Index& first, const Index& count) {
    const Index terms = role_.let("terms", count);
    const bool is_one = collective_.incoming_slots_ == 1;
    for_each("term", terms, is_one, [&](const Index& term) {
      role_.receive(message(item, item.step.from, first + term, {collective_.incoming_, term},
                            collective_.received_));
    });
    role_.branch(item.step.loads,
                 [&] { role_.wait(collective_.loaded_ + item.slot, loads_[item.slot]); });
    role_.branch(terms > 0, [&] {
      wait_for_messages(terms);
      role_.loop("term", is_one ? 1 : terms, [&](const Index& term) {
        role_.vector(collective_.add_, {item.slot, term});
      });
    });
  }

  void for_each(const std::string& name, const Index& count, bool is_at_most_one,
                const RoleBuilder::LoopBody& body) {
    if (is_at_most_one) {
      role_.branch(count, [&] { body(0); });
    } else {
      role_.loop(name, count, body);
    }
  }

  void wait_for_messages(const Index& count) {
    role_.set(arrivals_, arrivals_ + count);
    role_.wait(collective_.received_, arrivals_);
  }

  void wait_until_free(const Index& slot) {
    role_.wait(collective_.free_ + slot, departures_[slot]);
  }

  void copy(CopyId spec, const Corner& corner, bool has_shards, const Slice& slice,
            const Index& slot, BarrierId first_barrier) {
    const IndexPair shard = has_shards ? slice.shard : IndexPair{};
    const Index row = role_.let("top", corner.at.row + shard.row + slice.at.row);
    const Index column = role_.let("left", corner.at.column + shard.column + slice.at.column);
    const Extent most = collective_.slice_;
    role_.copy(
        {.spec = spec,
         .matrix = corner.matrix,
         .in_tensor = {row, column},
         .slot = slot,
         .barrier = first_barrier + slot,
         .limit = {slice.box.row.is(most.rows) ? kNoLimit : row + slice.box.row,
                   slice.box.column.is(most.columns) ? kNoLimit : column + slice.box.column}});
  }

  MessageCall message(const Item& item, const Peers& peers, const Index& which,
                      const std::pair<BufferId, Index>& slot,
                      const Chosen<Barrier>& barrier) const {
    return {
        .queue = {part_.queues.first, part_.queues.offset + peers.outward},
        .peer = part_.first_member + members_(peers.at(which) * collective_.lanes_ + part_.lane),
        .buffer = slot.first,
        .slot = slot.second,
        .box = item.box,
        .barrier = barrier};
  }

  const Collective& collective_;
  const CollectiveCall& call_;
  RoleBuilder& role_;
  const Part& part_;
  // By device and lane.
  Sequence members_;
  // For each slot of the sums: its item, and since barriers count single arrivals, the loads into
  // it and the sends and stores from it. Arrays last from one call to the next.
  VariableArray steps_;
  VariableArray slices_;
  VariableArray loads_;
  VariableArray departures_;
  // The slot of each stage's latest sum.
  VariableArray kept_;
  Index arrivals_;
  Variable fetched_;
  Variable done_;
};

void Collective::write(RoleBuilder& role, const Part& part) const {
  Writer(*this, role, part).write();
}

void Collective::write(RoleBuilder& role, int blocks) const {
  const int first = call_.devices[0][0];
  const Index has_seat = tabulated("has_seat", blocks, [&](int member) {
    return seat_of(member - first).has_value();
  })(cluster_index());
  role.branch(has_seat, [&] {
    // Where a member has no seat, any number will do.
    Count number = -1;
    const Index seat = role.let("seat", tabulated("seats", blocks, [&](int member) {
                                  const std::optional<Seat> own = seat_of(member - first);
                                  return number =
                                             own ? own->device * lanes_ + own->lane : number + 1;
                                })(cluster_index()));
    const Index device = role.let("device", seat / lanes_);
    const auto corner_in = [&](const std::string& name, const std::vector<Region>& regions) {
      const auto of_device = [&](const char* what, const auto& field) {
        return role.let(name + what, tabulated(name + what + "s", plan_.devices(), [&](int index) {
                          return field(regions[static_cast<std::size_t>(index)]);
                        })(device));
      };
      return Corner{of_device("_batch", [](const Region& one) { return one.matrix; }),
                    {of_device("_row", [](const Region& one) { return one.rows.begin; }),
                     of_device("_column", [](const Region& one) { return one.columns.begin; })}};
    };
    write(role, {first, device, role.let("lane", seat % lanes_), corner_in("input", call_.inputs),
                 corner_in("output", call_.outputs), queues_});
  });
}

}  // namespace tilesim
