#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/block/block_writer.hpp"
#include "sim/ops/recurrence/recurrence_operation.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"

namespace tilesim {
namespace {

std::vector<TileBox> token_boxes(const RecurrenceProblem& problem, const BlockWriter& block,
                                 Count columns, const Index& token) {
  const Index& head = block.matrix();
  const Extent key{1, problem.key_dim};
  std::vector<TileBox> boxes{
      {"q", problem.q, head / problem.group(), {token, 0}, key},
      {"k", problem.k, head / problem.group(), {token, 0}, key},
      {"v", problem.v, head, {token, block.column() * columns}, {1, columns}}};
  if (problem.decay == Decay::Channel) {
    boxes.push_back({"gate", problem.gates, head, {token, 0}, key});
  } else if (problem.gates) {
    const Index column = problem.decay == Decay::Token ? token : 0;
    boxes.push_back({"gate", problem.gates, head, {0, column}, {1, 1}});
  }
  if (problem.betas) {
    boxes.push_back({"b", problem.betas, head, {0, token}, {1, 1}});
  }
  return boxes;
}

// Takes the state `s` through a token, and leaves its output in `o`.
void take_token(const RecurrenceProblem& problem, BlockWriter& block, Count columns) {
  const Extent key{1, problem.key_dim};
  if (problem.gates) {
    block.compute("step", Dtype::F32, problem.decay == Decay::Channel ? key : Extent{1, 1},
                  {"softplus", "step = " + softplus_of("gate"), kSoftplusOperations, 1});
    block.compute("s", {"decay", fmt::format("s = s * exp2(-{} * step.T)", kDecayRate)});
  }
  const auto widened = [&](const char* name) {
    return problem.delta ? fmt::format("{0} / sqrt(row_sum({0} * {0}) + {1})", name, kLengthEpsilon)
                         : std::string(name);
  };
  block.declare("key", Dtype::F32, key);
  block.compute("query", Dtype::F32, key,
                {"widen", fmt::format("query = {}; key = {}", widened("q"), widened("k")), 6, 0,
                 problem.delta ? 2 : 0});
  block.declare("added", Dtype::F32, {1, columns});
  if (problem.delta) {
    block.compute("s", {"correct", "added = (v - key @ s) * sigmoid(b)", 1, 0, 1});
  } else {
    block.compute("added", {"widen", problem.is_mamba ? "added = v * step" : "added = v"});
  }
  block.declare("o", Dtype::F32, {1, columns});
  block.compute(
      "s", {"update", "s = s + key.T * added; o = " + problem.finished("(query @ s)"), 2, 0, 1});
}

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
  BlockWriter::add_launch(request, program, grid, [&](BlockWriter& block) {
    const IndexPair at{0, block.role().let("column", block.column() * columns)};
    const TileBox kept{"kept", problem.state, block.matrix(), at, {problem.key_dim, columns}};
    const auto boxes = [&](const Index& token) {
      return token_boxes(problem, block, columns, token);
    };
    problem.start_state(block, kept);
    block.pipeline("token", problem.tokens, std::nullopt, boxes, [&](const Index& token) {
      take_token(problem, block, columns);
      block.store({"o", problem.o, block.matrix(), {token, at.column}});
    });
    block.store({"s", problem.state, block.matrix(), at});
  });
}

}  // namespace tilesim
