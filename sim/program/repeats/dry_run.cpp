#include "sim/program/repeats/dry_run.hpp"

#include <boost/container/small_vector.hpp>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

bool meets_other_blocks(const Instruction& instruction) {
  return std::holds_alternative<Update>(instruction) || std::holds_alternative<Send>(instruction) ||
         std::holds_alternative<Receive>(instruction);
}

class Abridger final : public LoopWatcher {
 public:
  Abridger(const DryRun& run, const RoleFlow& flow) : run_(run), flow_(flow), left_(run.rounds) {}

  bool is_over() const { return left_ == 0; }

  bool at_round(Cursor& cursor, const RoleCode::Loop& loop, bool is_first) override {
    if (is_over()) {
      return false;
    }
    if (&loop == run_.loop) {
      if (--left_ == 0 && run_.on_end) {
        run_.on_end(cursor);
      }
      return true;
    }
    const auto depth = static_cast<std::size_t>(loop.depth);
    rounds_run_.resize(depth + 1);
    if (is_first) {
      rounds_run_[depth] = 0;
      run_.on_inner_loop(loop, rounds_left(cursor, loop));
      return !flow_.of(loop).reads_tables && !flow_.of(loop).sets_locks;
    }
    if (++rounds_run_[depth] < run_.first_inner_rounds) {
      return true;
    }
    cursor.at(loop.counter) += (rounds_left(cursor, loop) - 1) * cursor.at(loop.stride);
    return false;
  }

 private:
  const DryRun& run_;
  const RoleFlow& flow_;
  Count left_;
  // By depth.
  boost::container::small_vector<Count, 4> rounds_run_;
};

}  // namespace

bool DryRun::run(const RoleFlow& flow, Cursor cursor) const {
  Abridger abridger(*this, flow);
  cursor.watch(&abridger);
  cursor.take_rounds_from(nullptr);
  try {
    for (const Instruction* next = cursor.next(); next != nullptr && !abridger.is_over();
         next = cursor.next()) {
      if (meets_other_blocks(*next)) {
        return false;
      }
      on_instruction(*next, cursor.position());
    }
  } catch (const InputError&) {
    return false;
  }
  if (loop == nullptr && on_end) {
    on_end(cursor);
  }
  return loop == nullptr || abridger.is_over();
}

}  // namespace tilesim
