#pragma once

#include <optional>

#include "sim/engine/run_context.hpp"

namespace tilesim {

// While it lives, whatever is added to the run's totals counts several times.
class RepeatedWork {
 public:
  RepeatedWork(RunContext& context, Count times) : context_(context), more_(times - 1) {
    if (more_ > 0) [[unlikely]] {
      note_totals();
    }
  }
  RepeatedWork(const RepeatedWork&) = delete;
  RepeatedWork& operator=(const RepeatedWork&) = delete;
  ~RepeatedWork() {
    if (before_) [[unlikely]] {
      repeat(*before_);
    }
  }

 private:
  struct Totals {
    Traffic traffic;
    double issued_flops;
    Count mmas;
    Count moves;
    Cycles scratchpad_work;
    Cycles fill_work;
    Cycles matrix_work;
  };

  [[gnu::noinline]] void note_totals() {
    before_ = {context_.memory.traffic(),
               context_.issued_flops,
               context_.mmas,
               context_.moves,
               context_.scratchpad_work,
               context_.fill_work,
               context_.clock.matrix_work()};
  }

  [[gnu::noinline]] void repeat(const Totals& before) {
    Traffic& traffic = context_.memory.traffic();
    for (const auto part :
         {&Traffic::loaded, &Traffic::stored, &Traffic::cache_read, &Traffic::missed,
          &Traffic::memory_read, &Traffic::memory_written, &Traffic::scratchpad, &Traffic::sram}) {
      traffic.*part += (traffic.*part - before.traffic.*part) * more_;
    }
    context_.issued_flops += (context_.issued_flops - before.issued_flops) * real(more_);
    context_.mmas += (context_.mmas - before.mmas) * more_;
    context_.moves += (context_.moves - before.moves) * more_;
    context_.scratchpad_work += (context_.scratchpad_work - before.scratchpad_work) * real(more_);
    context_.fill_work += (context_.fill_work - before.fill_work) * real(more_);
    context_.clock.add_matrix_work((context_.clock.matrix_work() - before.matrix_work) *
                                   real(more_));
  }

  RunContext& context_;
  Count more_;
  std::optional<Totals> before_;
};

}  // namespace tilesim
