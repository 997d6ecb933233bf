#include "sim/ops/gemm/epilogue.hpp"

#include <fmt/core.h>

#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/kernel_parts.hpp"

namespace tilesim {
namespace {

struct StepWork {
  std::string_view formula;
  ElementCost each;
};

StepWork work_of(EpilogueStep step) {
  const std::array<StepWork, names_of(EpilogueStep{}).size()> all{{
      {"{}", {0, 0}},
      {"{} + term", {1, 0}},
      {"{} + term", {1, 0}},
      {"{} * {}", {1, 0}},
      {"{} * {}", {2, 0}},
      {"relu({})", cost_of(MatrixFunction::Relu)},
      {"gelu({})", cost_of(MatrixFunction::Gelu)},
      {"silu({})", cost_of(MatrixFunction::Silu)},
  }};
  return all[static_cast<std::size_t>(step)];
}

}  // namespace

ElementCost epilogue_cost(const Workload& workload) {
  ElementCost all{0, 0};
  for (const EpilogueStep step : gemm_keys(workload).epilogue) {
    all.operations += work_of(step).each.operations;
    all.special_operations += work_of(step).each.special_operations;
  }
  return all;
}

FusedSteps::FusedSteps(const KernelRequest& request, const GemmProblem& problem,
                       const Program& program, Launch& launch, BufferId accumulator)
    : has_slots_(launch.buffers[accumulator].slots > 1) {
  const auto declare = [&](TensorId tensor, Extent box, CopyId& load) {
    if (!tensor) {
      return BufferId{};
    }
    const Tensor& term = program.tensors[tensor];
    const BufferId buffer = launch.buffers.add({term.name, Space::Registers, term.dtype, box});
    load = add_plain_copy(program, launch, CopyKind::Load, tensor, buffer);
    loaded_ = loaded_ ? loaded_ : launch.barriers.add({"terms loaded"});
    return buffer;
  };
  const Extent tile = launch.buffers[accumulator].extent;
  const BufferId bias = declare(problem.bias, {1, tile.columns}, load_bias_);
  const BufferId residual = declare(problem.residual, tile, load_residual_);
  for (const EpilogueStep step : gemm_keys(request.workload).epilogue) {
    const StepWork work = work_of(step);
    const std::string_view x = has_slots_ ? "x[slot]" : "x";
    Meaning meaning{
        fmt::format("{} = {}", x, fmt::format(fmt::runtime(work.formula), x, kEpilogueScale)),
        {{"x", accumulator}}};
    if (has_slots_) {
      meaning.parameters = {"slot"};
    }
    const bool adds_a_term = step == EpilogueStep::Bias || step == EpilogueStep::Residual;
    if (adds_a_term) {
      meaning.buffers.emplace_back("term", step == EpilogueStep::Bias ? bias : residual);
    }
    const VectorSpec spec{
        .activity = Activity::Epilogue, .name = std::string(name_of(step)), .meaning = meaning};
    steps_.push_back(
        {add_elementwise(launch, spec, work.each.operations, work.each.special_operations),
         adds_a_term});
  }
}

void FusedSteps::load_terms(RoleBuilder& role, const TilePlace& place,
                            const Variable& loads) const {
  if (load_bias_) {
    role.copy({.spec = load_bias_,
               .matrix = place.matrix,
               .in_tensor = {0, place.column},
               .barrier = loaded_,
               .limit = {kNoLimit, place.limit.column}});
  }
  if (load_residual_) {
    role.copy(place.copy(load_residual_, loaded_));
  }
  if (loaded_) {
    role.set(loads, loads + (load_bias_ && load_residual_ ? 2 : 1));
    role.wait(loaded_, loads);
  }
}

void FusedSteps::apply(RoleBuilder& role, const TilePlace& place, const Variable& loads,
                       const Index& with_terms, const Index& slot) const {
  role.branch(with_terms, [&] { load_terms(role, place, loads); });
  for (const Step& step : steps_) {
    role.branch(step.adds_a_term ? with_terms : 1, [&] {
      role.vector(step.vector, has_slots_ ? std::vector{slot} : std::vector<Index>());
    });
  }
}

Count TileWriter::slice_rows(const KernelRequest& request, Extent tile, const StoreStyle& stores) {
  const Dtype dtype = request.workload.dtype_of_output();
  Count rows = tile.rows;
  while (stores.staging == Staging::Own && rows % 2 == 0 &&
         size_of(dtype) * (rows * tile.columns) > stores.staging_per_warp * *request.tiling.warps) {
    rows /= 2;
  }
  return rows;
}

TileWriter::TileWriter(const KernelRequest& request, const GemmProblem& problem,
                       const Program& program, Launch& launch, BufferId accumulator,
                       StoreStyle stores)
    : fused_(request, problem, program, launch, accumulator),
      overlays_pipeline_(stores.staging == Staging::Pipeline),
      is_one_matrix_(!problem.first_rows.empty()) {
  const Extent tile = launch.buffers[accumulator].extent;
  const Dtype dtype = program.tensors[problem.c].dtype;
  rows_ = tile.rows;
  slice_rows_ = slice_rows(request, tile, stores);
  const Extent slice{slice_rows_, tile.columns};
  const Space space = stores.staging == Staging::None ? Space::Registers : Space::Scratchpad;
  const BufferId staging =
      launch.buffers.add({"staging", space, dtype, slice, 1, overlays_pipeline_});
  if (stores.staging == Staging::Own) {
    launch.buffers[staging].at_least = stores.staging_per_warp * *request.tiling.warps;
  }
  prepare_ = add_stall(launch, "epilogue", request.cycles(request.style.costs.epilogue),
                       Activity::Epilogue);
  Meaning convert{"out = x", {{"out", staging}, {"x", accumulator}}};
  if (slice_rows_ < rows_) {
    convert = {fmt::format("out = x[top:top + {}, :]", slice_rows_), convert.buffers, {"top"}};
  }
  convert_ = add_elementwise(
      launch, {.activity = Activity::Epilogue, .name = "convert", .meaning = convert},
      request.style.costs.convert);
  store_ = launch.copies.add(
      make_copy(program, CopyKind::Store, stores.method, problem.c, staging, slice));
  launch.copies.add(make_copy(program, CopyKind::Atomic, stores.method, problem.c, staging, slice));
  stored_ = launch.barriers.add({"tile stored", 1, Awaited::Store});
}

void TileWriter::start(RoleBuilder& role) const {
  role.set(loads_, 0);
  role.set(stores_, 0);
}

void TileWriter::write(RoleBuilder& role, const TilePlace& place, const Index& adds) const {
  fused_.apply(role, place, loads_, !adds);
  role.vector(prepare_);
  role.loop("top", 0, rows_, slice_rows_, [&](const Index& top) {
    role.wait(stored_, stores_);
    role.vector(convert_, slice_rows_ < rows_ ? std::vector{top} : std::vector<Index>());
    role.copy(
        TilePlace{is_one_matrix_ ? 0 : place.matrix, place.row + top, place.column, place.limit}
            .copy(store_ + adds, stored_));
    role.set(stores_, stores_ + 1);
  });
  if (overlays_pipeline_) {
    role.wait(stored_, stores_);
  }
}

}  // namespace tilesim
