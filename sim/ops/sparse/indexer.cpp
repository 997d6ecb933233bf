#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/base/errors.hpp"
#include "sim/ops/block/block_mapping.hpp"
#include "sim/ops/block/block_writer.hpp"
#include "sim/ops/sparse/sparse_operations.hpp"

// One launch scores each key for each query, and another finds each query's best. Their places
// would take the same room as their scores, which O holds so that --verify can check them.
namespace tilesim {
namespace {

// The queries are taken in rounds, as serving engines do, so that their scores fit in memory.
constexpr Count kMostScores = Count{1} << 28;
constexpr Count kMostRounds = 1024;
constexpr Count kBlocksEach = 4;
constexpr Count kMostSteps = 64;
constexpr Count kSelectColumns = 2048;
constexpr Count kSelectWarps = 8;
// Between two passes: a scan of the bins, and two sums.
constexpr Count kThresholdReductions = 3;

// A matrix is a sequence. Q and W have a row for each head of each query, and O for each group.
struct IndexerProblem : SparseKeys {
  IndexerProblem(const Workload& workload, Program& program)
      : SparseKeys(sparse_keys(workload)), groups(workload.own<IndexerKeys>().groups) {
    const Count rows = *seq_q * *q_heads;
    q = program.tensors.add({"Q", workload.dtype, batch, {rows, *head_dim}, Contents::Input});
    k = program.tensors.add(
        {"K", workload.dtype, batch, {cached_keys(), *head_dim}, Contents::Input});
    w = program.tensors.add({"W", Dtype::F32, batch, {*seq_q, *q_heads}, Contents::Input});
    o = program.tensors.add({"O", Dtype::F32, batch, {*seq_q * groups, *top_k}});
    program.useful_flops = checked_product(
        {2, batch, pairs(compression, cached_keys()), *q_heads, *head_dim}, "the number of FLOPs");
    program.compute_dtype = workload.dtype;
  }

  Index keys_seen(const Index& query) const { return tokens_to(query) / compression; }

  Count groups;
  TensorId q;
  TensorId k;
  TensorId w;
  TensorId o;
};

class Indexer : IndexerProblem {
 public:
  Indexer(const KernelRequest& request, Program& program)
      : IndexerProblem(request.workload, program),
        request_(request),
        program_(program),
        placed_(request.tiling.own<SequencePlacement>()),
        tile_queries_(std::clamp<Count>(*request.tiling.tile_m / *q_heads, 1, *seq_q)),
        tile_keys_(round_up(*request.tiling.tile_n, block_size)),
        partition_(round_up(
            request.tiling.own<IndexerTiling>().partition.value_or(even_partition()), tile_keys_)),
        units_(ceil_div(cached_keys(), block_size)) {
    for (const auto& [tensor, placement] :
         {std::pair{q, placed_.q}, {w, placed_.q}, {k, placed_.kv}, {o, placed_.o}}) {
      put(request, program, tensor, placement);
    }
    refuse_replicas(request, program.pes, "placement_o", program.tensors[o].placement);
  }

  void write() {
    const Count rounds = std::min(
        ceil_div(*seq_q, std::max<Count>(kMostScores / (batch * groups) / units_, 1)), kMostRounds);
    const Count each = round_up(ceil_div(*seq_q, rounds), tile_queries_);
    scores_ = program_.tensors.add({"scores", Dtype::F32, batch, {each * groups, units_}});
    // A lone query's keys are shared out as they lie.
    const std::optional<Placement> scoring =
        seq_q == 1 && placed_.kv ? keeping(*placed_.kv, {Sharding::BatchWise}, Sharding::ColumnWise)
                                 : placed_.o;
    put(request_, program_, scores_, scoring);
    for (Count first = 0; first < *seq_q; first += each) {
      const Span<Count> queries{first, std::min(first + each, *seq_q)};
      const Count keys = std::max<Count>(keys_seen(queries.end - 1).constant().value(), 1);
      const Extent tiles{ceil_div(queries.size(), tile_queries_), ceil_div(keys, partition_)};
      BlockWriter::add_launch(request_, program_,
                              {"score", batch, tiles, *request_.tiling.warps, scoring},
                              [&](BlockWriter& block) { score(block, queries); });
      BlockWriter::add_launch(
          request_, program_,
          {"select", batch, {queries.size() * groups, 1}, kSelectWarps, placed_.o},
          [&](BlockWriter& block) { select(block, first); });
    }
  }

 private:
  // Blocks enough for each PE to hold several, and short enough to even out the causal mask.
  Count even_partition() const {
    const Count blocks = program_.pes.size() * std::min(request_.machine().pe.blocks, kBlocksEach);
    const Count parts = std::max<Count>(blocks / (batch * ceil_div(*seq_q, tile_queries_)), 1);
    return std::min(ceil_div(cached_keys(), parts), kMostSteps * tile_keys_);
  }

  // The keys are the rows of the product, so that a thread sums the heads that it holds.
  void score(BlockWriter& block, Span<Count> queries) const {
    RoleBuilder& role = block.role();
    const Index& sequence = block.matrix();
    const Index query = role.let("query", queries.begin + block.row() * tile_queries_);
    const Index begin = role.let("first_key", block.column() * partition_);
    const Index end = role.let(
        "end_key", min(begin + partition_, keys_seen(min(query + tile_queries_, queries.end) - 1)));
    role.branch(end <= begin, [&] { role.leave(); });
    const Count rows = tile_queries_ * *q_heads;
    block.load({{"q", q, sequence, {query * *q_heads, 0}, {rows, *head_dim}, true},
                {"w", w, sequence, {query, 0}, {tile_queries_, *q_heads}}});
    block.await("q");
    block.await("w");
    const auto boxes = [&](const Index& step) {
      return std::vector<TileBox>{
          {"k", k, sequence, {begin + step * tile_keys_, 0}, {tile_keys_, *head_dim}, true}};
    };
    block.pipeline(
        "step", cdiv(end - begin, tile_keys_), request_.tiling.stages, boxes,
        [&](const Index& step) {
          const Index key = role.let("key", begin + step * tile_keys_);
          block.multiply("products", {"k"}, {"q", true}, program_.compute_dtype);
          block.declare("scores", Dtype::F32, {tile_queries_ * groups, tile_keys_ / block_size});
          block.compute("products",
                        {"weigh", weighing(), 3, 0, 0, {{"query", query}, {"key", key}}});
          block.store(
              {"scores", scores_, sequence, {(query - queries.begin) * groups, key / block_size}});
        });
  }

  // Each group's weighted sum of its heads, and then the best of each block of keys.
  std::string weighing() const {
    const Count rows = tile_queries_ * *q_heads;
    std::string formula = fmt::format(
        "of_group = columns({0}) // {1} == rows({2}); "
        "of_query = columns({4}) == rows({2}) // {5}; "
        "x = (of_group * take(of_query @ w, columns({0}) % {3})) @ relu(products.T); "
        "x = if(key + columns({6}) < (query + rows({2}) // {5} + {7}) // {8}, x, -inf); ",
        rows, *q_heads / groups, tile_queries_ * groups, *q_heads, tile_queries_, groups,
        tile_keys_, tokens_to(Count{0}), compression);
    for (Count width = 1; width < block_size; width += std::min(width, block_size - width)) {
      formula += fmt::format("x = max(x, take(x, min(columns({}) + {}, {}))); ", tile_keys_,
                             std::min(width, block_size - width), tile_keys_ - 1);
    }
    return formula +
           fmt::format("scores = take(x, columns({}) * {})", tile_keys_ / block_size, block_size);
  }

  // A radix search for the threshold, which a query that sees too few keys does without.
  void select(BlockWriter& block, Count first_query) const {
    RoleBuilder& role = block.role();
    const auto& style = request_.style.own<IndexerStyle>();
    const Extent tile{1, std::min(kSelectColumns, units_)};
    const Index seen =
        role.let("seen", cdiv(keys_seen(first_query + block.row() / groups), block_size));
    const Index steps = cdiv(seen, tile.columns);
    const auto boxes = [&](const Index& step) {
      return std::vector<TileBox>{{"x",
                                   scores_,
                                   block.matrix(),
                                   {block.row(), step * tile.columns},
                                   tile,
                                   false,
                                   {kNoLimit, seen}}};
    };
    block.declare("bins", Dtype::I32, {1, tile.columns / kSelectWarps + 1});
    role.loop("pass", choose(seen > *top_k, style.passes, 0), [&](const Index& pass) {
      block.pipeline(
          "count", steps, std::nullopt, boxes,
          [&](const Index&) {
            block.compute("x", {"count", "", style.counting, 0, style.reductions});
          },
          pass * steps);
      block.compute("bins", {"threshold", "", style.listing, 0, kThresholdReductions});
    });
    block.declare_unseen("best", {1, *top_k + tile.columns});
    block.declare("list", Dtype::F32, {1, *top_k});
    block.compute("list", {"clear", "best = -inf; list = -inf"});
    block.pipeline("list", steps, std::nullopt, boxes, [&](const Index& step) {
      block.compute("x", {"list",
                          fmt::format("best[:, {0}:] = if(columns({1}) < left, x, -inf); "
                                      "best = sort(best); list = best[:, 0:{0}]",
                                      *top_k, tile.columns),
                          style.listing,
                          0,
                          2 * style.reductions,
                          {{"left", seen - step * tile.columns}}});
    });
    block.store({"list", o, block.matrix(), {first_query * groups + block.row(), 0}});
  }

  const KernelRequest& request_;
  Program& program_;
  SequencePlacement placed_;
  Count tile_queries_;
  Count tile_keys_;
  Count partition_;
  // The keys, or the blocks of them.
  Count units_;
  TensorId scores_;
};

void lower_indexer(const KernelRequest& request, Program& program) {
  Indexer(request, program).write();
}

Tolerance expect_indexer(const Workload& workload, const Program& program,
                         const TensorValues& values, const Expect& expect) {
  const SparseKeys& keys = sparse_keys(workload);
  const Count groups = workload.own<IndexerKeys>().groups;
  const Count heads = *keys.q_heads / groups;
  const Count width = *keys.head_dim;
  for (Count sequence = 0; sequence < keys.batch; ++sequence) {
    const ExactMatrix cache(values, program.tensor_named("K"), sequence, {},
                            {keys.cached_keys(), width});
    for (Count row = 0; row < *keys.seq_q * groups; ++row) {
      const ExactMatrix q(values, program.tensor_named("Q"), sequence, {row * heads, 0},
                          {heads, width});
      const ExactMatrix w(values, program.tensor_named("W"), sequence,
                          {row / groups, row % groups * heads}, {1, heads});
      std::vector<double> best(static_cast<std::size_t>(std::max(keys.cached_keys(), *keys.top_k)),
                               -HUGE_VAL);
      for (Count key = 0; key < keys.tokens_to(row / groups) / keys.compression; ++key) {
        double score = 0;
        for (Count head = 0; head < heads; ++head) {
          score +=
              w.row(0)[head] *
              std::max(std::inner_product(q.row(head), q.row(head + 1), cache.row(key), 0.0), 0.0);
        }
        double& of_block = best[static_cast<std::size_t>(key / keys.block_size)];
        of_block = std::max(of_block, score);
      }
      std::ranges::sort(best, std::greater());
      for (Count rank = 0; rank < *keys.top_k; ++rank) {
        expect(program.tensor_named("O"), sequence, {row, rank},
               best[static_cast<std::size_t>(rank)]);
      }
    }
  }
  return {.terms = heads * width, .exact_in_integers = false};
}

void check_indexer(Workload& workload) {
  const SparseKeys& keys = sparse_keys(workload);
  check_sparse_keys(keys);
  if (!keys.top_k) {
    refuse_key("top_k", "is missing. Give the number of keys that each query chooses.");
  }
  if (*keys.q_heads % workload.own<IndexerKeys>().groups != 0) {
    refuse_key("groups", fmt::format("must divide q_heads, {}.", *keys.q_heads));
  }
  if (workload.out_dtype) {
    refuse_key("out_dtype", "cannot be chosen: the result is a list of 4-byte places. Remove it.");
  }
}

Work indexer_work(const Workload& workload) {
  Program program;
  const IndexerProblem problem(workload, program);
  return work_of(program);
}

std::string describe_indexer(const Workload& workload) {
  const SparseKeys& keys = sparse_keys(workload);
  return fmt::format(
      "indexer, {}, {} of {}, {} new of {} tokens, the best {} of {}, {}",
      counted(keys.batch, "sequence"), counted(*keys.q_heads, "head"), *keys.head_dim,
      with_commas(*keys.seq_q), with_commas(*keys.seq_kv), with_commas(*keys.top_k),
      counted(ceil_div(keys.cached_keys(), keys.block_size), keys.block_size > 1 ? "block" : "key"),
      name_of(workload.dtype));
}

std::vector<Tiling> map_indexer(const TilingRequest& request, Breadth breadth) {
  const SparseKeys& keys = sparse_keys(request.workload);
  const Bytes cache = size_of(request.workload.dtype) * keys.batch * keys.cached_keys();
  BlockChoices choices{.placement = [&](const Placement& work, const PeSet& pes) {
    const auto shared = [&](Bytes bytes) {
      return shared_input_beside(work, pes, request.topology.machine, keys.batch, bytes);
    };
    return keys.seq_q == 1 ? SequencePlacement{shared(Bytes(0)), work, work}
                           : SequencePlacement{work, shared(cache * *keys.head_dim), work};
  }};
  for (const Count queries : {1, 4, 16, 64}) {
    for (const Count tile_keys : {64, 256, 1024}) {
      Tiling tiling = request.style.open_tiling();
      tiling.tile_m = std::min(queries, *keys.seq_q) * *keys.q_heads;
      tiling.tile_n = std::min(tile_keys, keys.cached_keys());
      tiling.stages = 2;
      tiling.warps = 4;
      choices.tilings.push_back(tiling);
    }
  }
  return map_blocks(request, breadth, choices);
}

KernelTraits indexer_traits(const Workload& workload, const Style& /*style*/,
                            const Tiling& /*tiling*/) {
  return {.independent_blocks = true, .depth = sparse_keys(workload).head_dim};
}

}  // namespace

Operation indexer_operation() {
  return {.name = "indexer",
          .keys = Parts::of<SparseKeys, IndexerKeys>(),
          .lowerings = {{.name = "indexer",
                         .lower = lower_indexer,
                         .default_style = "generic_indexer",
                         .style = Parts::of<IndexerStyle>(),
                         .needs = {"tile_m", "tile_n", "stages", "warps"},
                         .candidates = mapped_or<map_indexer, listed_tilings>,
                         .tune_space = both_breadths_or<map_indexer, all_listed_tilings>,
                         .traits = indexer_traits}},
          .work = indexer_work,
          .describe = describe_indexer,
          .reference = expect_indexer,
          .tiling = Parts::of<IndexerTiling, SequencePlacement>(),
          .shared_keys = {"stages"},
          .check = check_indexer,
          .output_dtype = [](const Workload&) { return Dtype::F32; }};
}

}  // namespace tilesim
