#include "sim/ops/attention/flash_kernel.hpp"

// The lines that all of a flash kernel's loops share.
namespace tilesim {

Role FlashKernel::role_of(const std::string& name, Count warps,
                          const std::function<void(const Work&)>& body) const {
  RoleBuilder role(name, warps);
  role.set(spill_trips_, 0);
  if (scan_.load) {
    role.set(scan_.first, 0);
    role.set(scan_.passes, 0);
  }
  const Index may_be_empty = grid_.has_empty_tasks ? 1 : 0;
  if (deal_.is_one_each()) {
    const FlashTask task = grid_.task(role, cluster_index());
    role.branch(may_be_empty && task.steps <= 0, [&] { role.leave(); });
    role.vector(setup_);
    body({role, task, 0, 0});
    return std::move(role).finish();
  }
  const Variable tasks_done = role.variable("tasks_done");
  const Variable steps_done = role.variable("steps_done");
  if (!grid_.has_empty_tasks) {
    role.vector(setup_);
  }
  deal_.loop(role, [&](const Index& index) {
    const FlashTask task = grid_.task(role, index);
    role.branch(!may_be_empty || task.steps > 0, [&] {
      role.branch(may_be_empty && tasks_done == 0, [&] { role.vector(setup_); });
      body({role, task, tasks_done, steps_done});
      role.set(tasks_done, tasks_done + 1);
      role.set(steps_done, steps_done + task.steps);
    });
  });
  return std::move(role).finish();
}

RingPlace FlashKernel::place_of(const Work& work, const Index& step,
                                const std::string& slot) const {
  RingPlace place(work.steps_done + step, shape_.slots);
  place.slot = work.role.let(slot, place.slot);
  return place;
}

void FlashKernel::load_tile(const Work& work, const Operand& operand, const Index& step,
                            const Index& slot) const {
  if (!operand.load) {
    return;
  }
  const FlashTask& task = work.task;
  // A page may start past the last key, and a partition may end within a tile.
  const bool is_cut =
      grid_.mask.ragged && (layout_.key_rows < tile_n_ || partials_.values || grid_.overhangs);
  work.role.loop("page_row", 0, tile_n_, layout_.key_rows, [&](const Index& row) {
    CopyCall load{.spec = operand.load,
                  .matrix = task.kv_matrix,
                  .in_tensor = {task.first_key + step * tile_n_ + row, 0},
                  .slot = slot,
                  .barrier = operand.full + slot,
                  .in_buffer = {row, 0},
                  .limit = {is_cut ? task.end_key : kNoLimit, kNoLimit}};
    if (grid_.locate_keys) {
      grid_.locate_keys(work.role, task, load);
    }
    work.role.copy(load);
  });
}

void FlashKernel::copy_rows(const Work& work, const Band& band, CopyId spec,
                            BarrierId barrier) const {
  const FlashTask& task = work.task;
  work.role.copy(
      {.spec = spec,
       .matrix = task.q_matrix,
       .in_tensor = {task.q_row + band.first_row, 0},
       .barrier = barrier,
       .limit = {band.first_row < grid_.fewest_rows && !grid_.overhangs ? kNoLimit : task.q_rows,
                 kNoLimit}});
}

void FlashKernel::look_up_pages(const Work& work) const {
  if (load_pages_) {
    const FlashTask& task = work.task;
    work.role.copy(
        {load_pages_, task.kv_matrix, {0, task.first_key / page_size_}, 0, pages_loaded_});
    work.role.wait(pages_loaded_, work.tasks_done + 1);
  }
}

void FlashKernel::start_scores(const Work& work, const Band& band, const Index& slot) const {
  for (Count copy = 0; copy < layout_.score_copies; ++copy) {
    work.role.multiply({band.scores, 0, slot, 0});
  }
  band.spills.round_trip(work.role, spill_trips_);
}

void FlashKernel::start_softmax(const Work& work, const Band& band, const Index& step,
                                bool inner) const {
  RoleBuilder& role = work.role;
  const FlashTask& task = work.task;
  const FlashMask& mask = grid_.mask;
  const Index key = role.let("key", task.first_key + step * tile_n_);
  const Index rows_above = task.rows_above + band.first_row;
  const auto position_of = [&](Count row) {
    const Index later = mask.rows_each ? (rows_above + row) / *mask.rows_each : 0;
    return task.position + choose(task.has_later_queries, later, 0);
  };
  const Index last_key = key + (tile_n_ - 1);
  Index is_masked = mask.window ? key <= position_of(layout_.rows - 1) - *mask.window : 0;
  if (mask.causal && !inner) {
    is_masked = is_masked || last_key > position_of(0);
  }
  if (mask.ragged && !inner) {
    is_masked = is_masked || last_key >= task.end_key;
  }
  role.branch(
      is_masked,
      [&] {
        role.vector(band.softmax.masked,
                    mask_arguments(mask, task.position - key, task.end_key - key, rows_above));
      },
      [&] { role.vector(band.softmax.plain); });
}

void FlashKernel::finish(const Work& work, const Band& band) const {
  RoleBuilder& role = work.role;
  const FlashTask& task = work.task;
  role.label("epilogue", [&] {
    role.vector(band.normalize);
    if (!partials_.values) {
      role.vector(band.convert);
      copy_rows(work, band, band.store, stored_);
      return;
    }
    if (partials_.are_like_o) {
      for (const CopyId store : {band.store, band.store_weight}) {
        role.copy({store, task.first_partial, {task.q_row + band.first_row, 0}});
      }
      return;
    }
    const Index rows = min(task.q_rows - band.first_row - task.q_row, layout_.rows);
    role.loop("result", rows, [&](const Index& row) {
      const Index partial = role.let("partial", task.first_partial + band.first_row + row);
      for (const CopyId store : {band.store, band.store_weight}) {
        role.copy(
            {.spec = store, .matrix = partial, .in_tensor = {task.part, 0}, .in_buffer = {row, 0}});
      }
    });
  });
}

}  // namespace tilesim
