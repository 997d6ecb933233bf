#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/base/errors.hpp"
#include "sim/ops/attention/attention_operation.hpp"
#include "sim/ops/attention/flash_grid.hpp"
#include "sim/ops/block/block_mapping.hpp"
#include "sim/ops/sparse/chosen_keys.hpp"
#include "sim/ops/sparse/sparse_operations.hpp"

// No two queries have the same keys, so each is decoded as a sequence of its own, whose pages lie
// in the cache that they share.
namespace tilesim {
namespace {

// With so many blocks for each PE, partitions only add a merge.
constexpr Count kAmpleBlocks = 4;

const Lowering& decoding() {
  return find_operation("attention")->lowerings.back();
}

Workload as_decoding(const Workload& sparse) {
  if (sparse.parts.find<AttentionKeys>() != nullptr) {
    return sparse;
  }
  const SparseKeys& keys = sparse_keys(sparse);
  const auto& own = sparse.own<SparseAttentionKeys>();
  const ChosenKeys chosen(sparse);
  Workload dense = sparse;
  dense.op = find_operation("attention");
  dense.parts = Parts::of<AttentionKeys, SparseKeys, SparseAttentionKeys>();
  dense.parts.get<SparseKeys>() = keys;
  dense.parts.get<SparseAttentionKeys>() = own;
  auto& shape = dense.parts.get<AttentionKeys>();
  shape.batch = keys.batch * *keys.seq_q;
  shape.q_heads = keys.q_heads;
  shape.kv_heads = own.kv_heads.value_or(own.latent ? 1 : *keys.q_heads);
  shape.seq_q = {1};
  shape.seq_kv = {std::max<Count>(chosen.count(*keys.seq_q - 1).constant().value(), 1)};
  shape.head_dim = keys.head_dim;
  shape.v_head_dim = own.v_head_dim;
  shape.latent = own.latent;
  shape.page_size = chosen.run();
  return dense;
}

// Decoding runs beside K. Where a sequence has several queries, they are shared out as O is.
Tiling for_decoding(Tiling tiling, const SparseKeys& keys) {
  if (auto& placed = tiling.own<AttentionPlacement>(); keys.seq_q > 1) {
    placed.kv = placed.o;
  }
  return tiling;
}

// Gives K and V their true sizes in place of a matrix for each list.
void share_cache(const Workload& dense, Program& program) {
  const SparseKeys& keys = sparse_keys(dense);
  const AttentionKeys& shape = attention_keys(dense);
  const ChosenKeys chosen(dense);
  for (const char* name : {"K", shape.latent ? "K" : "V"}) {
    Tensor& cache = program.tensors[program.tensor_named(name)];
    cache.batch = keys.batch * *shape.kv_heads;
    cache.extent.rows = chosen.rows();
  }
  program.useful_flops = checked_product(
      {2, keys.batch, chosen.pairs(), *keys.q_heads, *keys.head_dim + shape.value_dim()},
      "the number of FLOPs");
}

// A copy must stay within a run, wherever a partition or a shard starts.
Count rows_of_a_gather(const KernelRequest& request, const PeSet& pes) {
  const AttentionKeys& shape = attention_keys(request.workload);
  const Count listed = shape.seq_kv.front();
  const Count partition = *attention_tiling(request.tiling).partition;
  Count rows = std::gcd(std::gcd(*shape.page_size, *request.tiling.tile_n),
                        partition < listed ? partition : 0);
  Program program{.pes = pes};
  const AttentionProblem problem(request.workload, program, true, 1, 1);
  problem.place(request, program);
  const ShardedWork work(pes, program.tensors[problem.k], work_placement(problem, program, true));
  for (const ShardedWork::Run& run : work.runs()) {
    rows = std::gcd(rows, run.rows.begin);
  }
  return rows;
}

// Early queries have shorter lists. A partition past the end still leaves a result, of no weight.
void gather_keys(const Workload& dense, Count tile_n, FlashGrid& grid) {
  const ChosenKeys chosen(dense);
  const Count queries = *sparse_keys(dense).seq_q;
  const Count heads = *attention_keys(dense).kv_heads;
  if (chosen.count(0).constant() != attention_keys(dense).seq_kv.front()) {
    grid.mask.ragged = true;
    grid.task = [=, whole = grid.task](RoleBuilder& role, const Index& number) {
      FlashTask task = whole(role, number);
      task.end_key =
          role.let("listed", min(task.end_key, chosen.count(task.kv_matrix / heads % queries)));
      task.steps = role.let("listed_steps", max(cdiv(task.end_key - task.first_key, tile_n), 1));
      return task;
    };
  }
  grid.locate_keys = [=](RoleBuilder& role, const FlashTask& task, CopyCall& load) {
    const Index place = role.let("place", load.in_tensor.row);
    const Index query = task.kv_matrix / heads % queries;
    load.matrix = task.kv_matrix / (heads * queries) * heads + task.kv_matrix % heads;
    load.in_tensor.row = role.let("key_row", chosen.row(task.kv_matrix, query, place));
    load.limit.row = load.in_tensor.row + task.end_key - place;
  };
}

void lower_sparse_attention(const KernelRequest& request, Program& program) {
  Workload dense = as_decoding(request.workload);
  Style style = request.style;
  style.lowering = &decoding();
  style.parts.get<AttentionStyle>().gathers_pages = false;
  const KernelRequest decode{request.topology, dense, style,
                             for_decoding(request.tiling, sparse_keys(dense))};
  dense.parts.get<AttentionKeys>().page_size = rows_of_a_gather(decode, program.pes);
  lower_gathered_decode(decode, program,
                        [&](FlashGrid& grid) { gather_keys(dense, *request.tiling.tile_n, grid); });
  share_cache(dense, program);
  for (const char* name : {"K", attention_keys(dense).latent ? "K" : "V"}) {
    put(request, program, program.tensor_named(name), request.tiling.own<AttentionPlacement>().kv);
  }
}

Work sparse_attention_work(const Workload& workload) {
  Program program;
  const Workload dense = as_decoding(workload);
  const AttentionProblem problem(dense, program, true, 1, 1);
  share_cache(dense, program);
  return work_of(program);
}

template <std::vector<Tiling> (*Lowering::*kOffer)(const TilingRequest&)>
std::vector<Tiling> as_for_decoding(const TilingRequest& request) {
  const SparseKeys& keys = sparse_keys(request.workload);
  Workload dense = as_decoding(request.workload);
  const AttentionKeys& shape = attention_keys(dense);
  dense.tiling = for_decoding(dense.tiling, keys);
  const Count lists = *shape.batch * *shape.kv_heads;
  if (std::optional<Count>& partition = dense.tiling.own<AttentionTiling>().partition;
      !partition && lists >= kAmpleBlocks * pes_of(request.topology, dense).size()) {
    partition = shape.seq_kv.front();
  }
  // The mapper takes it for decoding, and builds its choices as they will run.
  Lowering lowering = decoding();
  lowering.lower = lower_sparse_attention;
  Style style = request.style;
  style.lowering = &lowering;
  std::vector<Tiling> tilings = (lowering.*kOffer)({request.topology, dense, style});
  for (Tiling& tiling : tilings) {
    if (auto& placed = tiling.own<AttentionPlacement>(); placed.kv && keys.seq_q > 1) {
      const Count row = *shape.kv_heads * (*keys.head_dim + (shape.latent ? 0 : shape.value_dim()));
      placed.kv = shared_input_beside(
          *placed.kv, pes_of(request.topology, dense, tiling), request.topology.machine, keys.batch,
          size_of(dense.dtype_of_b(), keys.batch * ChosenKeys(dense).rows() * row));
    }
  }
  return tilings;
}

Tolerance expect_sparse_attention(const Workload& workload, const Program& program,
                                  const TensorValues& values, const Expect& expect) {
  const Workload dense = as_decoding(workload);
  const AttentionKeys& shape = attention_keys(dense);
  const ChosenKeys chosen(workload);
  const Count queries = *sparse_keys(workload).seq_q;
  const Count heads = *shape.kv_heads;
  const TensorId o = program.tensor_named("O");
  for (Count list = 0; list < *shape.batch * heads; ++list) {
    const Count query = list / heads % queries;
    const Count length = chosen.count(query).constant().value();
    const Count cache = list / (heads * queries) * heads + list % heads;
    const auto gathered = [&](const char* name, Count width) {
      const TensorId tensor = program.tensor_named(name);
      ExactMatrix rows(values, tensor, cache, {}, {length, width});
      for (Count place = 0; place < length; ++place) {
        const Count row = chosen.row(list, query, place).constant().value();
        std::copy_n(ExactMatrix(values, tensor, cache, {row, 0}, {1, width}).row(0), width,
                    &rows.at(place, 0));
      }
      return rows;
    };
    const ExactMatrix keys = gathered("K", *shape.head_dim);
    const ExactMatrix rows = gathered(shape.latent ? "K" : "V", shape.value_dim());
    for (Count head = 0; head < *shape.q_heads / heads; ++head) {
      const ExactMatrix q(values, program.tensor_named("Q"), list, {head, 0}, {1, *shape.head_dim});
      const std::vector<double> mixed =
          length > 0 ? attend(q.row(0), keys, rows, shape, 0, length)
                     : std::vector<double>(static_cast<std::size_t>(shape.value_dim()));
      for (Count column = 0; const double value : mixed) {
        expect(o, list, {head, column++}, value);
      }
    }
  }
  return attention_tolerance(shape, program);
}

void check_sparse_attention(Workload& workload) {
  const SparseKeys& keys = sparse_keys(workload);
  check_sparse_keys(keys);
  if (keys.batch * *keys.seq_q > static_cast<Count>(kDimension.high)) {
    refuse_key("seq_q", "gives more than 2^30 queries. Use fewer or shorter sequences.");
  }
  Workload dense = as_decoding(workload);
  dense.op->check(dense);
}

std::string describe_sparse_attention(const Workload& workload) {
  const SparseKeys& keys = sparse_keys(workload);
  const Workload dense = as_decoding(workload);
  const AttentionKeys& shape = attention_keys(dense);
  return fmt::format("sparse attention, {}, {} on {} of {}, {} new of {} tokens, over {}, {}",
                     counted(keys.batch, "sequence"), counted(*keys.q_heads, "head"),
                     *shape.kv_heads, *keys.head_dim, with_commas(*keys.seq_q),
                     with_commas(*keys.seq_kv), counted(shape.seq_kv.front(), "key"),
                     name_of(workload.dtype));
}

}  // namespace

Operation sparse_attention_operation() {
  Operation sparse = attention_operation();
  Lowering lowering = sparse.lowerings.back();
  lowering.name = "sparse";
  lowering.lower = lower_sparse_attention;
  lowering.default_style = "generic_sparse";
  lowering.gpu_styles = [](const Workload& workload) {
    return workload.own<SparseAttentionKeys>().latent ? GpuStyles{.tiled = {"latent_sparse"}}
                                                      : GpuStyles{};
  };
  lowering.mismatch = [](const Machine& machine, const Workload& workload, const Style& style) {
    return decoding().mismatch(machine, as_decoding(workload), style);
  };
  lowering.variant = nullptr;
  lowering.candidates = as_for_decoding<&Lowering::candidates>;
  lowering.tune_space = as_for_decoding<&Lowering::tune_space>;
  lowering.traits = [](const Workload& workload, const Style& style, const Tiling& tiling) {
    KernelTraits traits = decoding().traits(as_decoding(workload), style, tiling);
    traits.reads_all_inputs = false;
    return traits;
  };
  return {.name = "sparse_attention",
          .keys = Parts::of<SparseKeys, SparseAttentionKeys>(),
          .lowerings = {lowering},
          .work = sparse_attention_work,
          .describe = describe_sparse_attention,
          .reference = expect_sparse_attention,
          .tiling = sparse.tiling,
          .shared_keys = sparse.shared_keys,
          .check = check_sparse_attention,
          .substitute = sparse.substitute,
          .packed_keys = sparse.packed_keys};
}

}  // namespace tilesim
