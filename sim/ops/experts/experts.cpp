#include <algorithm>
#include <numeric>
#include <utility>

#include "sim/ops/experts/experts_operation.hpp"
#include "sim/ops/experts/slot_launches.hpp"
#include "sim/ops/gemm/gemm_operation.hpp"
#include "sim/ops/gemm/gemm_problem.hpp"
#include "sim/ops/kernel_parts.hpp"

namespace tilesim {
namespace {

// One of the two grouped GEMMs, whose launch waits for those that come before it.
struct ExpertGemm {
  Launch launch;
  TensorId input;
  TensorId scales;
  TensorId output;
};

// Rows lie with their experts as far down as those are dealt out whole.
std::optional<Placement> placement_of_rows(const std::optional<Placement>& result) {
  if (!result) {
    return std::nullopt;
  }
  const auto cuts_rows = [](Sharding cut) {
    return cut == Sharding::BatchWise || cut == Sharding::RowWise;
  };
  return down_to(
      at_every_level(Sharding::RowWise),
      static_cast<Level>(std::ranges::find_if_not(*result, cuts_rows) - result->begin()));
}

// Its input and its output have a row for each of `slots`, unless it gathers from `tokens`.
ExpertGemm add_expert_gemm(const KernelRequest& request, Program& program, const std::string& name,
                           Count slots, std::optional<Count> tokens) {
  std::optional<GemmProblem> made;
  lower_tiled_gemm(request, program, [&](GemmProblem& problem) {
    problem.first_rows.resize(problem.groups.size());
    std::exclusive_scan(problem.groups.begin(), problem.groups.end(), problem.first_rows.begin(),
                        Count{0});
    problem.broadcast_a = true;
    if (const Tensor& a = program.tensors[problem.a]; tokens) {
      problem.gather_a = [box = a.granule, all = Extent{*tokens, problem.k}](RoleBuilder& role,
                                                                             const CopyCall& call) {
        load_wrapped(role, call, box, all);
      };
      problem.gather_access = make_copy(program, {}, {}, problem.a, {}, {}).access;
    }
    made = problem;
  });
  const GemmProblem& problem = made.value();
  const std::optional<Placement> rows = placement_of_rows(program.tensors[problem.c].placement);
  const auto stack = [&](TensorId id, Extent extent, const std::optional<Placement>& placement) {
    Tensor& tensor = program.tensors[id];
    tensor = {tensor.name, tensor.dtype, 1, extent, Contents::Undefined, tensor.granule, placement};
  };
  stack(problem.a, {tokens.value_or(slots), problem.k}, rows);
  stack(problem.c, {slots, problem.n}, rows);
  if (problem.a_scales) {
    stack(problem.a_scales, {program.tensors[problem.a_scales].extent.rows, slots},
          rows ? std::optional(transpose_of(*rows)) : std::nullopt);
  }
  for (const auto& [id, suffix] : {std::pair{problem.a, "_input"},
                                   {problem.a_scales, "_input_scales"},
                                   {problem.b, ""},
                                   {problem.b_scales, "_scales"},
                                   {problem.b_zeros, "_zeros"},
                                   {problem.bias, "_bias"},
                                   {problem.c, "_output"}}) {
    if (id) {
      program.tensors[id].name = name + suffix;
    }
  }
  ExpertGemm gemm{std::move(program.launches.back()), problem.a, problem.a_scales, problem.c};
  program.launches.pop_back();
  gemm.launch.name = name;
  return gemm;
}

}  // namespace

void lower_experts(const KernelRequest& request, Program& program) {
  const Workload& workload = request.workload;
  const ExpertsKeys& keys = experts_keys(workload);
  const auto& style = request.style.own<ExpertsStyle>();
  if (const Schedule schedule = *gemm_tiling(request.tiling).schedule;
      schedule != Schedule::DataParallel && schedule != Schedule::Persistent) {
    throw Refusal("schedule", "experts do not split k. Use data_parallel or persistent.");
  }
  const Count tokens = *keys.gemm.m;
  const Count rows = std::reduce(keys.gemm.groups.begin(), keys.gemm.groups.end());
  const Count slots = style.all_slots ? tokens * keys.top_k : rows;
  const auto add_gemm = [&](const Workload& gemm, const char* name, std::optional<Count> from) {
    return add_expert_gemm({request.topology, gemm, request.style, request.tiling}, program, name,
                           slots, from);
  };
  ExpertGemm up =
      add_gemm(up_projection(workload), "up", style.gathers ? std::optional(tokens) : std::nullopt);
  ExpertGemm down = add_gemm(down_projection(workload), "down", std::nullopt);
  const Dtype compute_dtype = program.compute_dtype;
  const auto add_wide = [&](const std::string& name, TensorId like, Count height) {
    Tensor tensor = program.tensors[like];
    tensor.name = name;
    tensor.dtype = workload.dtype_of_output();
    tensor.extent.rows = height;
    return program.tensors.add(tensor);
  };

  SlotLaunches launches(request, program);
  const TensorId weights = launches.route();
  launches.sort();
  TensorId x = up.input;
  if (!style.gathers || quantises(workload)) {
    x = add_wide("X", up.input, tokens);
    launches.convert(style.gathers ? "quantise" : "dispatch", x, up.input, up.scales);
  }
  program.tensors[x].name = "X";
  program.tensors[x].contents = Contents::Input;
  if (slots > rows) {
    launches.clear({up.output, down.output}, rows);
  }
  program.launches.push_back(std::move(up.launch));
  if (quantises(workload)) {
    const TensorId active = add_wide("active", down.input, slots);
    launches.activate(up.output, active);
    launches.convert("quantise", active, down.input, down.scales);
  } else {
    launches.activate(up.output, down.input);
  }
  program.launches.push_back(std::move(down.launch));
  TensorId y = add_wide("sums", down.output, tokens);
  launches.sum(down.output, weights, y);
  for (Count copy = 0; copy < style.copies; ++copy) {
    const TensorId from = std::exchange(y, add_wide("copy_" + print(copy), y, tokens));
    launches.convert("copy", from, y, {});
  }
  program.tensors[y].name = "Y";
  program.useful_flops = work_of(workload).flops;
  program.compute_dtype = compute_dtype;
}

}  // namespace tilesim
