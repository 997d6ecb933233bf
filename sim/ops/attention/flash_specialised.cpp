#include "sim/ops/attention/flash_kernel.hpp"

// Flash kernels with a producer warp, and a consumer for each band of queries.
namespace tilesim {

void FlashKernel::refill(const Work& work, const Operand& operand, const Index& step) const {
  if (operand.load) {
    const RingPlace place = place_of(work, step, &operand == &k_ ? "k_slot" : "v_slot");
    work.role.wait(operand.empty + place.slot, place.uses);
    load_tile(work, operand, step, place.slot);
  }
}

void FlashKernel::scan_lengths(const Work& work) const {
  if (!scan_.load) {
    return;
  }
  RoleBuilder& role = work.role;
  const Index last = role.let("last_pass", work.task.kv_matrix / scan_.heads);
  role.loop("pass", scan_.first, last + 1, 1, [&](const Index& pass) {
    role.copy({.spec = scan_.load, .matrix = pass, .barrier = scan_.loaded});
    role.set(scan_.passes, scan_.passes + 1);
    role.wait(scan_.loaded, scan_.passes);
    role.vector(scan_.sum);
  });
  role.set(scan_.first, last);
}

void FlashKernel::produce(const Work& work) const {
  RoleBuilder& role = work.role;
  // A wait that passes at once still holds a copy back until the last is issued, so it must stay.
  const Index tasks_done = deal_.is_one_each() ? role.variable("tasks_done") : work.tasks_done;
  role.label("prologue", [&] {
    if (next_task_) {
      role.branch(work.tasks_done > 0, [&] { role.vector(next_task_); });
    }
    scan_lengths(work);
    look_up_pages(work);
    if (!v_.load) {
      role.wait(stored_, work.tasks_done);
    }
    refill(work, k_, 0);
    role.wait(q_free_, tasks_done);
    for (const Band& band : bands_) {
      copy_rows(work, band, band.load_q, band.q_loaded);
    }
    // The last task's output leaves through V's space.
    role.wait(stored_, tasks_done);
  });
  role.label("main loop", [&] {
    role.loop("step", work.task.steps, [&](const Index& step) {
      // In ping-pong each V is used a step after its K.
      if (loop_ != Loop::PingPong) {
        refill(work, v_, step);
      }
      role.branch(step + 1 < work.task.steps, [&] { refill(work, k_, step + 1); });
      if (loop_ == Loop::PingPong) {
        refill(work, v_, step);
      }
    });
  });
}

void FlashKernel::consume(const Work& work, const Band& band) const {
  RoleBuilder& role = work.role;
  role.label("prologue", [&] {
    role.vector(band.clear);
    role.wait(band.q_loaded, work.tasks_done + 1);
  });
  if (loop_ == Loop::PingPong) {
    ping_pong_loop(work, band);
  } else {
    role.label("main loop", [&] {
      role.loop("step", work.task.steps,
                [&](const Index& step) { in_turn_step(work, band, step); });
    });
  }
  finish(work, band);
}

// A band overlaps nothing by itself.
void FlashKernel::in_turn_step(const Work& work, const Band& band, const Index& step) const {
  RoleBuilder& role = work.role;
  const RingPlace place = place_of(work, step);
  const Index phase = role.let("phase", place.uses + 1);
  role.wait(k_.full + place.slot, phase);
  start_scores(work, band, place.slot);
  role.wait_for_mmas();
  if (v_.load) {
    role.arrive(k_.empty + place.slot);
  }
  role.branch(step + 1 == work.task.steps, [&] { role.arrive(q_free_); });
  start_softmax(work, band, step);
  role.vector(band.end_softmax);
  role.wait(v_.full + place.slot, phase);
  role.multiply({band.values, 0, place.slot});
  role.wait_for_mmas();
  role.arrive(v_.empty + place.slot);
}

// In its turn a band issues a step's QK and the step before's PV. Its softmax then runs under that
// PV, and under the other bands' turns.
void FlashKernel::ping_pong_loop(const Work& work, const Band& band) const {
  RoleBuilder& role = work.role;
  const auto start_values = [&](const Index& step) {
    const RingPlace place = place_of(work, step, "v_slot");
    role.wait(v_.full + place.slot, place.uses + 1);
    role.multiply({band.values, 0, place.slot});
    return place.slot;
  };
  const auto end_values = [&](const Index& slot) {
    role.wait_for_mmas();
    role.arrive(v_.empty + slot);
  };
  role.label("first step", [&] {
    const RingPlace place = place_of(work, 0, "k_slot");
    role.wait(k_.full + place.slot, place.uses + 1);
    start_scores(work, band, place.slot);
    role.wait_for_mmas();
    role.arrive(k_.empty + place.slot);
    start_softmax(work, band, 0);
    role.vector(band.end_softmax);
  });
  role.label("main loop", [&] {
    role.loop("step", 1, work.task.steps, 1, [&](const Index& step) {
      const RingPlace place = place_of(work, step, "k_slot");
      role.wait(k_.full + place.slot, place.uses + 1);
      // A task's first step takes no turn, and the first band has the first without waiting.
      role.wait(band.turn,
                work.steps_done - work.tasks_done + step - (band.first_row == 0 ? 1 : 0));
      role.multiply({band.scores, 0, place.slot, 0});
      const Index v_slot = start_values(step - 1);
      role.arrive(band.next_turn);
      band.spills.round_trip(role, spill_trips_);
      role.wait_for_mmas(1);
      role.arrive(k_.empty + place.slot);
      start_softmax(work, band, step);
      end_values(v_slot);
      role.vector(band.end_softmax);
    });
  });
  role.label("last step", [&] {
    role.arrive(q_free_);
    end_values(start_values(work.task.steps - 1));
  });
}

}  // namespace tilesim
