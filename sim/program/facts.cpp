#include "sim/program/facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/program/cursor.hpp"
#include "sim/program/program_slice.hpp"

namespace tilesim {
namespace {

constexpr Count kMostBlocksCounted = 4096;
// With so many steps in the blocks so far, they are enough to go by.
constexpr double kAmpleSteps = 0x1p26;

bool contains(const std::vector<Statement>& statements, Verb verb) {
  bool found = false;
  for_each_statement(statements, [&](const Statement& one) { found = found || one.verb == verb; });
  return found;
}

Count loops_in(const Role& role) {
  Count loops = 0;
  for_each_statement(role.body,
                     [&](const Statement& one) { loops += one.verb == Verb::For ? 1 : 0; });
  return loops;
}

ProgramSlice::Criterion counted_statements(const Program& program, const Launch& launch) {
  return [&](const Statement& one) -> std::optional<std::vector<Index>> {
    if (one.verb == Verb::Mma) {
      return std::vector{one.operands[0], one.operands[1]};
    }
    const bool moves = one.verb == Verb::Copy || one.verb == Verb::Send;
    const bool loops = one.verb == Verb::For || one.verb == Verb::While;
    if ((moves && launch.mmas.size() == 0) || (loops && program.is_checked)) {
      return std::vector<Index>();
    }
    return std::nullopt;
  };
}

// Cuts a role down to what decides how often it multiplies, or in a launch that does not, how often
// it moves data. Each such instruction becomes an addition to a count.
class Tally {
 public:
  Tally(const Program& program, const Launch& launch, const Role& role)
      : counts_("counts", static_cast<Count>(launch.mmas.size()) + 1 + loops_in(role)),
        moves_(static_cast<Count>(launch.mmas.size())),
        follows_whiles_(!contains(role.body, Verb::Update)),
        slice_(role.body, counted_statements(program, launch)) {
    body_ = counting(role.body, 1);
  }

  const std::vector<Statement>& body() const { return body_; }
  bool differs_by_block() const {
    return slice_.needs(cluster_index().node().storage.get()) ||
           slice_.needs(rank_index().node().storage.get());
  }
  const std::vector<const Statement*>& loops() const { return loops_; }
  // Those of each MMA, then the moves, then the rounds of each of those loops.
  const Storage& counts() const { return *counts_[0].node().storage; }

 private:
  // Whether nothing that matters in the loop depends on the round, or carries over to the next.
  bool has_like_rounds(const Statement& loop) const {
    bool alike = !slice_.needs(loop.target.get());
    for_each_statement(loop.body, [&](const Statement& one) {
      const bool carries_over =
          slice_.matters(one) && (one.verb == Verb::Assign || one.verb == Verb::Return);
      alike = alike && !carries_over;
    });
    return alike;
  }

  Statement addition(const Statement& counted, const Index& place, const Index& amount) const {
    return {Verb::Assign,   {counts_[place] + amount, place}, counts_[0].node().storage, {}, {},
            counted.place()};
  }

  void add_loop(const Statement& loop, const Index& weight, std::vector<Statement>& out) {
    const std::vector<Index>& range = loop.operands;
    const Variable all("rounds");
    out.push_back({Verb::Assign,
                   {weight * max(cdiv(range[1] - range[0], max(range[2], 1)), 0)},
                   all.node().storage,
                   {},
                   {},
                   loop.place()});
    loops_.push_back(&loop);
    out.push_back(addition(loop, moves_ + std::ssize(loops_), all));
    if (has_like_rounds(loop)) {
      out.push_back({Verb::If, {all}, {}, counting(loop.body, all), {}, loop.place()});
    } else {
      out.push_back({Verb::For, range, loop.target, counting(loop.body, weight), {}, loop.place()});
    }
  }

  std::vector<Statement> counting(const std::vector<Statement>& statements, const Index& weight) {
    std::vector<Statement> out;
    for (const Statement& one : statements) {
      if (!slice_.matters(one)) {
        continue;
      }
      if (one.verb < Verb::Assign) {
        out.push_back(addition(
            one, one.verb == Verb::Mma ? one.operands[0] + one.operands[1] : moves_, weight));
      } else if (one.verb == Verb::For) {
        add_loop(one, weight, out);
      } else {
        // What other blocks leave in a word is not known here, so such a loop counts as one round.
        const Verb verb = one.verb == Verb::While && !follows_whiles_ ? Verb::If : one.verb;
        out.push_back({verb, one.operands, one.target, counting(one.body, weight),
                       counting(one.otherwise, weight), one.place()});
      }
    }
    return out;
  }

  VariableArray counts_;
  Count moves_;
  bool follows_whiles_;
  ProgramSlice slice_;
  std::vector<const Statement*> loops_;
  std::vector<Statement> body_;
};

struct Counted {
  double steps = 0;
  double flops = 0;
  double rounds = 0;
};

// A stride that visits every block once, and spreads any number of the first evenly.
Count golden_stride(Count blocks) {
  auto stride = static_cast<Count>(real(blocks) / std::numbers::phi);
  while (std::gcd(stride, blocks) != 1) {
    ++stride;
  }
  return stride;
}

Counted count_role(const Program& program, const Launch& launch, const Role& role) {
  const Tally tally(program, launch, role);
  if (tally.body().empty()) {
    return {};
  }
  const RoleCode code(tally.body(), false);
  const Count blocks = launch.blocks();
  const Count wanted = tally.differs_by_block() ? std::min(blocks, kMostBlocksCounted) : 1;
  const Count stride = golden_stride(blocks);
  Counted sum;
  const std::size_t mmas = launch.mmas.size();
  std::vector<double> totals(static_cast<std::size_t>(tally.counts().size));
  Count taken = 0;
  for (Count block = 0; taken < wanted && sum.steps + sum.rounds < kAmpleSteps;
       ++taken, block = (block + stride) % blocks) {
    Cursor cursor(code,
                  {block / launch.cluster_size, static_cast<int>(block % launch.cluster_size)});
    cursor.next();
    const std::span<const Count> counts = cursor.values_of(tally.counts());
    for (std::size_t index = 0; index < counts.size(); ++index) {
      (index <= mmas ? sum.steps : sum.rounds) += real(counts[index]);
      totals[index] += real(counts[index]);
    }
  }
  const double scale = real(blocks) / real(taken);
  for (std::size_t index = 0; index < mmas; ++index) {
    const MmaSpec& mma = launch.mmas[{static_cast<std::uint16_t>(index)}];
    sum.flops += 2 * real(mma.m) * real(mma.n) * real(mma.k) * totals[index];
  }
  for (std::size_t loop = 0; program.is_checked && loop < tally.loops().size(); ++loop) {
    if (const double rounds = totals[mmas + 1 + loop] * scale; rounds > kMostSimulatedSteps) {
      throw InputError(fmt::format(
          "{}: all blocks together go round this loop {:.3g} times, and the limit is 2^32.",
          printable(tally.loops()[loop]->place()), rounds));
    }
  }
  return {sum.steps * scale, sum.flops * scale, sum.rounds * scale};
}

}  // namespace

double count_steps(const Program& program, const Launch& launch) {
  double steps = 0;
  for (const Role& role : launch.roles) {
    steps += count_role(program, launch, role).steps;
  }
  return steps;
}

void count_work(Program& program) {
  program.steps = 0;
  program.padded_flops = 0;
  for (const Launch& launch : program.launches) {
    double steps = 0;
    double most_rounds = 0;
    for (const Role& role : launch.roles) {
      const Counted counted = count_role(program, launch, role);
      steps += counted.steps;
      most_rounds = std::max(most_rounds, counted.rounds);
      program.padded_flops += counted.flops;
    }
    program.steps += std::max({steps, most_rounds, real(launch.blocks())});
  }
}

}  // namespace tilesim
