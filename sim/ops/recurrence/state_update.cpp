#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/block/block_writer.hpp"
#include "sim/ops/recurrence/recurrence_operation.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"

namespace tilesim {
namespace {

// A thread holds so many adjacent columns of the state. What it does with a row's query, key and
// gate, all threads of that row do too.
constexpr Count kColumnsTogether = 4;

// Each head's state `s` goes through a token, which leaves its output in `o`.
class TokenStep {
 public:
  TokenStep(const KernelRequest& request, const RecurrenceProblem& problem, Count columns)
      : problem_(problem),
        columns_(columns),
        has_threads_(request.machine().pe.registers.has_value()),
        repeats_(has_threads_ ? real(ceil_div(columns, kColumnsTogether)) : 1),
        threads_(has_threads_ ? real(request.threads()) : 1) {}

  // The loads that start a step. Threads pass each row of key_dim numbers round before the next.
  std::vector<TileBox> first_boxes(const BlockWriter& block, const Index& token) const {
    std::vector<TileBox> all = boxes(block, token);
    all.resize(has_threads_ ? 1 : all.size());
    return all;
  }

  void write(BlockWriter& block, const Index& token) const {
    const Extent key{1, problem_.key_dim};
    const std::vector<TileBox> all = boxes(block, token);
    widen(block, "query", "q");
    if (has_threads_) {
      block.load({all[1]});
    }
    widen(block, "key", "k");
    if (has_threads_) {
      block.load({all.begin() + 2, all.end()});
    }
    if (problem_.gates) {
      const bool by_channel = problem_.decay == Decay::Channel;
      const double each = by_channel ? repeats_ : threads_;
      block.compute(
          "step", Dtype::F32, by_channel ? key : Extent{1, 1},
          {"softplus", "step = " + softplus_of("gate"), kSoftplusOperations * each, 2 * each});
      block.compute("s", {"decay", fmt::format("s = s * exp2(-{} * step.T)", kDecayRate)});
    }
    block.declare("added", Dtype::F32, {1, columns_});
    if (problem_.delta) {
      block.compute("s", {"correct", "added = (v - key @ s) * sigmoid(b)", 2, 0, 1});
    } else {
      block.compute("added", {"widen", problem_.is_mamba ? "added = v * step" : "added = v"});
    }
    block.declare("o", Dtype::F32, {1, columns_});
    block.compute(
        "s", {"update", "s = s + key.T * added; o = " + problem_.finished("(query @ s)"), 3, 0, 1});
  }

 private:
  std::vector<TileBox> boxes(const BlockWriter& block, const Index& token) const {
    const Index& head = block.matrix();
    const Extent key{1, problem_.key_dim};
    std::vector<TileBox> all{
        {"q", problem_.q, head / problem_.group(), {token, 0}, key},
        {"k", problem_.k, head / problem_.group(), {token, 0}, key},
        {"v", problem_.v, head, {token, block.column() * columns_}, {1, columns_}}};
    if (problem_.decay == Decay::Channel) {
      all.push_back({"gate", problem_.gates, head, {token, 0}, key});
    } else if (problem_.gates) {
      const Index column = problem_.decay == Decay::Token ? token : 0;
      all.push_back({"gate", problem_.gates, head, {0, column}, {1, 1}});
    }
    if (problem_.betas) {
      all.push_back({"b", problem_.betas, head, {0, token}, {1, 1}});
    }
    return all;
  }

  void widen(BlockWriter& block, const char* wide, const char* loaded) const {
    block.compute(
        wide, Dtype::F32, {1, problem_.key_dim},
        {"widen", fmt::format("{} = {}", wide, problem_.delta ? unit_length(loaded) : loaded),
         (problem_.delta ? 5 : 3) * repeats_, 0, problem_.delta ? 1 : 0});
  }

  const RecurrenceProblem& problem_;
  Count columns_;
  bool has_threads_;
  // How often the work on a row, and on a single number, is done.
  double repeats_;
  double threads_;
};

}  // namespace

void lower_state_update(const KernelRequest& request, Program& program) {
  const RecurrenceProblem problem(request.workload, program);
  problem.place(request, program);
  const Count columns = std::min(*request.tiling.tile_n, problem.value_dim);
  const BlockGrid grid{"update state",
                       problem.heads,
                       {1, ceil_div(problem.value_dim, columns)},
                       *request.tiling.warps,
                       request.tiling.own<SequencePlacement>().o};
  const TokenStep step(request, problem, columns);
  BlockWriter::add_launch(request, program, grid, [&](BlockWriter& block) {
    const IndexPair at{0, block.role().let("column", block.column() * columns)};
    const TileBox kept{"kept", problem.state, block.matrix(), at, {problem.key_dim, columns}};
    const auto boxes = [&](const Index& token) { return step.first_boxes(block, token); };
    problem.start_state(block, kept);
    block.pipeline("token", problem.tokens, std::nullopt, boxes, [&](const Index& token) {
      step.write(block, token);
      block.store({"o", problem.o, block.matrix(), {token, at.column}});
    });
    block.store({"s", problem.state, block.matrix(), at});
  });
}

}  // namespace tilesim
