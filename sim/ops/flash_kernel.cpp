#include "sim/ops/flash_kernel.hpp"

#include <algorithm>

namespace tilesim {

Copy FlashKernel::load(const Operand& operand, const FlashTask& task, Count key, Count row,
                       int slot) {
  return {.spec = operand.load,
          .matrix = task.kv_matrix,
          .in_tensor = {key + row, 0},
          .slot = slot,
          .barrier = operand.full + slot,
          .in_buffer = {row, 0},
          .limit = {task.keys.end, kNoLimit}};
}

Vector FlashKernel::softmax(const Band& band, const FlashTask& task, Count key) const {
  const Count shift = task.mask.slope * band.first_row - key;
  const Mask mask{task.mask.begin + shift, task.mask.end + shift, task.mask.slope,
                  task.mask.limit - key};
  const bool hides_some =
      mask.begin + mask.slope * (band_rows_ - 1) > 0 || std::min(mask.end, mask.limit) < tile_n_;
  return {.spec = hides_some ? band.masked_softmax : band.softmax, .mask = mask};
}

Count FlashKernel::diagonal(const FlashTask& task) const {
  if (!separate_diagonal_ || task.mask.slope == 0) {
    return task.keys.end;
  }
  return std::clamp((task.mask.end - 1) / tile_n_ * tile_n_, task.keys.begin, task.keys.end);
}

Script FlashKernel::look_up_pages(const FlashTask& task) const {
  if (load_pages_) {
    co_yield Copy{load_pages_, task.kv_matrix, {0, task.keys.begin / page_size_}, 0, pages_loaded_};
    co_yield Wait{pages_loaded_};
  }
}

Script FlashKernel::load_queries(const Band& band, const FlashTask& task) const {
  co_yield Copy{band.load_q, task.q_matrix, {task.q_row + band.first_row, 0}, 0, band.q_loaded};
}

Script FlashKernel::producer(BlockIndex block) const {
  const FlashTask task = task_of_(block.cluster);
  if (task.keys.size() <= 0) {
    co_return;
  }
  if (setup_) {
    co_yield Vector{setup_};
  }
  for (const Band& band : bands_) {
    co_yield load_queries(band, task);
  }
  co_yield look_up_pages(task);
  RingCursor ring(shape_.slots);
  const std::array operands{&k_, &v_};
  for (Count key = task.keys.begin; key < task.keys.end; key += tile_n_) {
    for (const Operand* operand : operands) {
      co_yield Wait{operand->empty + ring.slot(), ring.lap()};
      for (Count row = 0; row < tile_n_; row += key_rows_) {
        co_yield load(*operand, task, key, row, ring.slot());
      }
    }
    ring.advance();
  }
}

Script FlashKernel::consumer(std::size_t band_index, BlockIndex block) const {
  const Band& band = bands_[band_index];
  Progress progress{block.cluster, task_of_(block.cluster), RingCursor(shape_.slots),
                    RingCursor(shape_.slots)};
  const FlashTask& task = progress.task;
  if (task.keys.size() <= 0) {
    co_return;
  }
  if (setup_) {
    co_yield Vector{setup_};
  }
  if (!has_producer_) {
    co_yield load_queries(band, task);
    co_yield look_up_pages(task);
  }
  co_yield Vector{band.clear_sum};
  co_yield Vector{band.clear_statistics};
  if (has_producer_) {
    co_yield consume(band, progress);
  } else {
    co_yield load_and_compute(band, {task.keys.begin, diagonal(task)}, progress);
    co_yield load_and_compute(band, {diagonal(task), task.keys.end}, progress);
  }
  co_yield finish(band, task);
}

Script FlashKernel::consume(const Band& band, Progress& progress) const {
  const FlashTask& task = progress.task;
  RingCursor& ring = progress.computing;
  co_yield Wait{band.q_loaded};
  for (Count key = task.keys.begin; key < task.keys.end; key += tile_n_) {
    co_yield Wait{k_.full + ring.slot(), ring.lap() + 1};
    co_yield Product{band.scores, 0, ring.slot(), false};
    co_yield WaitProducts{0};
    co_yield Arrive{k_.empty + ring.slot()};
    if (band.spills) {
      co_yield band.spills.round_trip(progress.block, progress.spill_trips);
    }
    co_yield softmax(band, task, key);
    co_yield Wait{v_.full + ring.slot(), ring.lap() + 1};
    co_yield Product{band.values, 0, ring.slot()};
    co_yield WaitProducts{0};
    co_yield Arrive{v_.empty + ring.slot()};
    ring.advance();
  }
}

Script FlashKernel::load_and_compute(const Band& band, Span<Count> keys, Progress& progress) const {
  const FlashTask& task = progress.task;
  RingCursor& loading = progress.loading;
  RingCursor& computing = progress.computing;
  Count next_load = keys.begin;
  Count free_up_to = keys.begin + shape_.prologue * tile_n_;
  for (Count key = keys.begin; key < keys.end; key += tile_n_) {
    for (; next_load < std::min(free_up_to, keys.end); next_load += tile_n_) {
      for (Count row = 0; row < tile_n_; row += key_rows_) {
        co_yield load(k_, task, next_load, row, loading.slot());
        if (!late_v_) {
          co_yield load(v_, task, next_load, row, loading.slot());
        }
      }
      loading.advance();
    }
    const Wait v_arrived{v_.full + computing.slot(), computing.lap() + 1};
    if (key == task.keys.begin) {
      co_yield Wait{band.q_loaded};
    }
    co_yield Wait{k_.full + computing.slot(), computing.lap() + 1};
    if (!late_v_) {
      co_yield v_arrived;
    }
    co_yield Product{band.scores, 0, computing.slot(), false};
    co_yield WaitProducts{0};
    for (Count row = 0; late_v_ && row < tile_n_; row += key_rows_) {
      co_yield load(v_, task, key, row, computing.slot());
    }
    if (band.spills) {
      co_yield band.spills.round_trip(progress.block, progress.spill_trips);
    }
    co_yield softmax(band, task, key);
    if (late_v_) {
      co_yield v_arrived;
    }
    co_yield Product{band.values, 0, computing.slot()};
    co_yield WaitProducts{shape_.overlap};
    computing.advance();
    free_up_to = key + (1 - shape_.overlap + shape_.slots) * tile_n_;
  }
  co_yield WaitProducts{0};
}

Script FlashKernel::finish(const Band& band, const FlashTask& task) const {
  co_yield Vector{band.normalize};
  if (!partials_.values) {
    co_yield Vector{band.convert};
    co_yield Copy{band.store, task.q_matrix, {task.q_row + band.first_row, 0}};
    co_return;
  }
  for (Count row = 0; row < std::min(band_rows_, task.heads.size() - band.first_row); ++row) {
    const Count head = task.heads.begin + band.first_row + row;
    co_yield Copy{
        .spec = band.store, .matrix = head, .in_tensor = {task.part, 0}, .in_buffer = {row, 0}};
    co_yield Copy{.spec = band.store_weight,
                  .matrix = head,
                  .in_tensor = {task.part, 0},
                  .in_buffer = {row, 0}};
  }
}

}  // namespace tilesim
