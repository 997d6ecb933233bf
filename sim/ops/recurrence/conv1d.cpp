#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/ops/block/block_writer.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/recurrence/recurrence_operation.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"
#include "sim/program/matrix_function.hpp"

// The short convolution before a recurrence: Y = silu(bias + the sum over the last `window` tokens
// of X times W), channel by channel.
namespace tilesim {
namespace {

constexpr Count kLongestConvTile = 4096;

// A matrix is a sequence. W has a row for each tap and then the bias, and S the last tokens of X.
struct Conv1dProblem {
  Conv1dProblem(const Workload& workload, Program& program)
      : batch(workload.own<SequenceKeys>().batch),
        tokens(*workload.own<SequenceKeys>().seq_q),
        channels(*workload.own<Conv1dKeys>().channels),
        window(workload.own<Conv1dKeys>().window),
        resumes(workload.own<SequenceKeys>().reads_state()) {
    const auto add = [&](const char* name, Count matrices, Count rows, bool is_read) {
      return program.tensors.add({name,
                                  workload.dtype,
                                  matrices,
                                  {rows, channels},
                                  is_read ? Contents::Input : Contents::Undefined});
    };
    x = add("X", batch, tokens, true);
    w = add("W", 1, window + 1, true);
    state = add("S", batch, window - 1, resumes);
    y = add("Y", batch, tokens, false);
    program.tensors[y].dtype = workload.dtype_of_output();
    program.useful_flops =
        checked_product({2, batch, tokens, channels, window}, "the number of FLOPs");
    program.compute_dtype = workload.dtype;
  }

  Count batch;
  Count tokens;
  Count channels;
  Count window;
  bool resumes;
  TensorId x;
  TensorId w;
  TensorId state;
  TensorId y;
};

// A sequence's first block also renews its state, which no other block then reads.
void write_conv1d(const Conv1dProblem& problem, Extent tile, bool in_two_trips,
                  BlockWriter& block) {
  const Count before = problem.window - 1;
  const bool has_others = problem.tokens > tile.rows;
  const Index& sequence = block.matrix();
  const Index row = block.role().let("row", block.row() * tile.rows);
  const Index column = block.role().let("column", block.column() * tile.columns);
  const auto edge = [&](const char* name, TensorId tensor, const Index& first,
                        const Index& wanted) {
    return TileBox{name,
                   tensor,
                   sequence,
                   {first, column},
                   {before, tile.columns},
                   false,
                   {choose(wanted, kNoLimit, 0), kNoLimit}};
  };
  block.load({{"x", problem.x, sequence, {row, column}, tile}});
  if (in_two_trips) {
    block.await("x");
  }
  std::vector<TileBox> boxes{{"w", problem.w, 0, {0, column}, {problem.window + 1, tile.columns}}};
  std::string earlier = "0";
  if (problem.resumes) {
    boxes.push_back(edge("kept", problem.state, 0, row == 0));
    earlier += " + kept";
  }
  if (has_others) {
    boxes.push_back(edge("halo", problem.x, max(row - before, 0), row > 0));
    earlier += " + halo";
  }
  block.load(boxes);
  const std::string all =
      fmt::format("all = 0 * rows({0}) * columns({1}); all[0:{2}, :] = {3}; all[{2}:, :] = x; ",
                  tile.rows + before, tile.columns, before, earlier);
  std::string sum = fmt::format("y = w[{}, :]", problem.window);
  for (Count tap = 0; tap < problem.window; ++tap) {
    sum += fmt::format("; y = y + all[{0}:{1}, :] * w[{0}, :]", tap, tap + tile.rows);
  }
  const ElementCost silu = cost_of(MatrixFunction::Silu);
  // Each tap is widened and multiplied. Threads also load and mask it again.
  block.compute("y", Dtype::F32, tile,
                {"convolve", all + sum + "; y = silu(y)",
                 (block.has_threads() ? 4 : 2) * real(problem.window) + silu.operations,
                 silu.special_operations});
  block.store({"y", problem.y, sequence, {row, column}});
  block.role().branch(row == 0, [&] {
    if (has_others) {
      block.load({edge("last", problem.x, problem.tokens - before, 1)});
    } else {
      block.compute("last", Dtype::F32, {before, tile.columns},
                    {"shift", fmt::format("{}last = all[{}:, :]", all, tile.rows)});
    }
    block.store({"last", problem.state, sequence, {0, column}});
  });
}

void lower_conv1d(const KernelRequest& request, Program& program) {
  const Conv1dProblem problem(request.workload, program);
  const auto& given = request.tiling.own<SequencePlacement>();
  put(request, program, problem.x, given.q);
  put(request, program, problem.state, by_columns(given.kv));
  put(request, program, problem.y, given.o);
  if (given.o) {
    put(request, program, problem.w,
        keeping(*given.o, {Sharding::ColumnWise}, Sharding::Replicate));
  }
  refuse_replicas(request, program.pes, "placement_o", program.tensors[problem.y].placement);
  // A tile's earlier tokens are all in the state, or all in X.
  const Extent tile{std::min(std::max(*request.tiling.tile_m, problem.window - 1), problem.tokens),
                    std::min(*request.tiling.tile_n, problem.channels)};
  // A thread that takes a whole access of each tap does not ask for them all at once.
  const bool in_two_trips =
      request.machine().pe.registers &&
      size_of(request.workload.dtype) * tile.area() >= kWidestAccess * request.threads();
  BlockWriter::add_launch(
      request, program,
      {"convolve",
       problem.batch,
       {ceil_div(problem.tokens, tile.rows), ceil_div(problem.channels, tile.columns)},
       *request.tiling.warps,
       given.o},
      [&](BlockWriter& block) { write_conv1d(problem, tile, in_two_trips, block); });
}

Tolerance expect_conv1d(const Workload& workload, const Program& program,
                        const TensorValues& values, const Expect& expect) {
  const auto& sequences = workload.own<SequenceKeys>();
  const Count window = workload.own<Conv1dKeys>().window;
  const Count channels = *workload.own<Conv1dKeys>().channels;
  const TensorId state = program.tensor_named("S");
  const ExactMatrix weights(values, program.tensor_named("W"), 0, {}, {window + 1, channels});
  for (Count index = 0; index < sequences.batch * channels; ++index) {
    const Count sequence = index / channels;
    const Count channel = index % channels;
    std::vector<float> last(static_cast<std::size_t>(window - 1));
    for (Count row = 0; sequences.reads_state() && row < window - 1; ++row) {
      values.read_first_row(state, sequence, {row, channel}, 1, last.data() + row);
    }
    for (Count token = 0; token < *sequences.seq_q; ++token) {
      last.push_back(values.get(program.tensor_named("X"), sequence, token, channel));
      double sum = weights.row(window)[channel];
      for (Count tap = 0; tap < window; ++tap) {
        sum += last[static_cast<std::size_t>(tap)] * weights.row(tap)[channel];
      }
      expect(program.tensor_named("Y"), sequence, {token, channel}, exact_silu(sum));
      last.erase(last.begin());
    }
    for (Count row = 0; row < window - 1; ++row) {
      expect(state, sequence, {row, channel}, last[static_cast<std::size_t>(row)]);
    }
  }
  return {.terms = window, .exact_in_integers = false};
}

Work conv1d_work(const Workload& workload) {
  Program program;
  const Conv1dProblem problem(workload, program);
  return work_of(program);
}

std::string describe_conv1d(const Workload& workload) {
  const auto& sequences = workload.own<SequenceKeys>();
  const auto& keys = workload.own<Conv1dKeys>();
  return fmt::format("causal conv1d, {} of {}, {}, window {}, {}",
                     counted(sequences.batch, "sequence"), counted(*sequences.seq_q, "new token"),
                     counted(*keys.channels, "channel"), keys.window, name_of(workload.dtype));
}

std::vector<Tiling> map_conv1d(const TilingRequest& request, Breadth breadth) {
  const Count tokens = *request.workload.own<SequenceKeys>().seq_q;
  const Count channels = *request.workload.own<Conv1dKeys>().channels;
  BlockChoices choices{.placement =
                           [](const Placement& work, const PeSet& /*pes*/) {
                             return SequencePlacement{work, work, work};
                           },
                       .cuts = {Sharding::BatchWise, Sharding::ColumnWise}};
  for (const Count rows : {16, 64, 256}) {
    for (const Count columns : doublings(32, channels, kLongestConvTile)) {
      Tiling tiling = request.style.open_tiling();
      tiling.tile_m = std::min(rows, tokens);
      tiling.tile_n = columns;
      tiling.warps = 4;
      choices.tilings.push_back(tiling);
    }
  }
  return map_blocks(request, breadth, choices);
}

}  // namespace

Operation conv1d_operation() {
  return {.name = "causal_conv1d",
          .keys = Parts::of<SequenceKeys, Conv1dKeys>(),
          .lowerings = {{.name = "conv1d",
                         .lower = lower_conv1d,
                         .default_style = "triton_conv1d",
                         .candidates = mapped_or<map_conv1d, listed_tilings>,
                         .tune_space = both_breadths_or<map_conv1d, all_listed_tilings>}},
          .work = conv1d_work,
          .describe = describe_conv1d,
          .reference = expect_conv1d,
          .tiling = Parts::of<SequencePlacement>()};
}

}  // namespace tilesim
