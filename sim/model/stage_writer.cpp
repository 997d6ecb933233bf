#include "sim/model/stage_writer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "sim/base/errors.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kSize = "the size of the model";
constexpr double kWidestBits = 32;

void grow(Bytes& total, Count bytes) {
  total = Bytes(checked_sum(total.count(), bytes, kSize));
}

Count bytes_of_elements(Count elements, const WeightFormat& format) {
  const Count most = checked_product({elements, size_of(Dtype::F32).count()}, kSize);
  return std::llround(static_cast<double>(most) * format.bits / kWidestBits);
}

}  // namespace

StageWriter::StageWriter(const Model& model, PassKind phase, Stage& stage)
    : model_(model),
      phase_(phase),
      stage_(stage),
      tokens_(sequences() * new_tokens()),
      sharers_(model.inference.tp) {}

Count StageWriter::all_tokens() const {
  return micro_batches_of(model_.inference, phase_).all_sequences * new_tokens();
}

Count StageWriter::context() const {
  const Inference& inference = model_.inference;
  return inference.prompt + (phase_ == PassKind::Decode ? inference.generate / 2 + 1 : 0);
}

Count StageWriter::share(Count width) const {
  return ceil_div(width, sharers_);
}

StageWriter StageWriter::in_groups(Count groups) const {
  StageWriter one = *this;
  one.tokens_ = ceil_div(tokens_, groups);
  one.sharers_ = sharers_ / groups;
  return one;
}

ModelStep& StageWriter::add(std::string name, OpKind kind, Keys keys) {
  Settings settings{
      .values = {},
      .origin = joined(
          {model_.inference.settings.origin + ":", name, "in", std::string(name_of(phase_))}, " ")};
  set_key(settings, "dtype", print_value(model_.precision.dtype));
  for (const auto& [key, text] : keys) {
    set_key(settings, key, text);
  }
  return stage_.steps.emplace_back(ModelStep{std::move(name), kind, std::move(settings)});
}

Activations StageWriter::declare(Extent extent, std::optional<Dtype> dtype) {
  stage_.activations.push_back({extent, dtype.value_or(model_.precision.dtype)});
  return {stage_.activations.size() - 1};
}

Activations StageWriter::result(const char* tensor, Extent extent, std::optional<Dtype> dtype) {
  return last().data.writes.emplace_back(StepOperand{tensor, declare(extent, dtype)}).parts;
}

std::vector<Activations> StageWriter::split(const Activations& whole,
                                            const std::vector<Count>& widths) {
  if (whole.empty()) {
    return {widths.size(), Activations{}};
  }
  const Activation all = (*this)[whole];
  (*this)[whole].extent.columns = widths.front();
  std::vector<Activations> parts{whole};
  for (const Count width : std::span(widths).subspan(1)) {
    parts.push_back(declare({all.extent.rows, width}, all.dtype));
    last().data.writes.front().parts.push_back(parts.back().front());
  }
  return parts;
}

std::vector<Activations> StageWriter::fused(
    const std::vector<NamedLinear>& parts, std::string_view separator,
    const std::function<Activations(const NamedLinear&)>& write) {
  std::vector<Activations> results(parts.size());
  std::vector<bool> is_written(parts.size());
  for (std::size_t first = 0; first < parts.size(); ++first) {
    if (is_written[first]) {
      continue;
    }
    NamedLinear gemm = parts[first];
    std::vector<std::size_t> members{first};
    std::vector<Count> widths{gemm.linear.n};
    for (std::size_t other = first + 1; other < parts.size(); ++other) {
      if (const NamedLinear& part = parts[other]; part.linear.format == gemm.linear.format) {
        gemm.name.append(separator).append(part.name);
        gemm.linear.n += part.linear.n;
        members.push_back(other);
        widths.push_back(part.linear.n);
      }
    }
    const std::vector<Activations> written = split(write(gemm), widths);
    for (std::size_t index = 0; index < members.size(); ++index) {
      results[members[index]] = written[index];
      is_written[members[index]] = true;
    }
  }
  return results;
}

RowInputs StageWriter::widen(Count width, Count input_width, const MlpFormats& formats, bool bias,
                             const std::function<Activations(const NamedLinear&)>& write) {
  std::vector<NamedLinear> parts{{"up", {width, input_width, formats.up, bias}}};
  if (model_.architecture.is_gated()) {
    parts.insert(parts.begin(), {"gate", {width, input_width, formats.gate, bias}});
  }
  const std::vector<Activations> results = fused(parts, "_", write);
  return {results.front(), results.back()};
}

Activations StageWriter::add_gemm(std::string name, OpKind kind, Activations input, Count rows,
                                  const Linear& linear) {
  const Dtype dtype = model_.precision.dtype;
  const WeightFormat& format = linear.format;
  if (format.input) {
    input = rowwise("quantise", RowFunction::Copy, {.a = input, .heads = linear.matrices}, rows,
                    linear.k, {{"out_dtype", print_value(*format.input)}});
    (*this)[input].dtype = *format.input;
  }
  // PyTorch keeps a linear layer's weights as [n,k].
  ModelStep& step = add(
      std::move(name), kind,
      {{"op", "gemm"}, {"n", print(linear.n)}, {"k", print(linear.k)}, {"transpose_b", "true"}});
  std::vector<EpilogueStep> epilogue;
  const Dtype a = format.input.value_or(dtype);
  const Count input_group = format.input ? format.input_group : 0;
  for (const auto& [is_needed, key, text] :
       {std::tuple{a != dtype, "dtype", print_value(a)},
        {format.dtype != a, "b_dtype", print_value(format.dtype)},
        {format.dtype != dtype, "out_dtype", print_value(dtype)},
        {input_group > 0, "a_scale_k", print(input_group)},
        {format.group > 0, "b_scale_k", print(format.group)},
        {format.block > 1, "b_scale_n", print(format.block)},
        {format.group > 0 && format.zero_points, "zero_points", "true"}}) {
    if (is_needed) {
      set_key(step.keys, key, text);
    }
  }
  // A scale for all of k is applied once, at the end.
  if ((size_of(format.dtype) == Bytes(1) && format.group == 0) ||
      (format.input && input_group == 0)) {
    epilogue.push_back(EpilogueStep::Dequantize);
  }
  if (linear.bias) {
    epilogue.push_back(EpilogueStep::Bias);
  }
  if (!epilogue.empty()) {
    set_key(step.keys, "epilogue", print_value(epilogue));
  }
  hold_activations(rows, linear.n + linear.k);
  step.data.reads = {{"A", std::move(input)}};
  return result("C", {rows / linear.matrices, linear.n * linear.matrices});
}

void StageWriter::count_matrices(const Linear& linear) {
  const Count weights = checked_product({linear.matrices, linear.n, linear.k}, kSize);
  Holdings& held = stage_.holdings;
  held.parameters = checked_sum(held.parameters, weights, kSize);
  grow(held.weights, bytes_of_elements(weights, linear.format));
  hold_weights(linear.bias ? linear.matrices * linear.n : 0);
}

void StageWriter::use_matrices(const Linear& linear) {
  const std::string owner =
      linear.borrowed_from.empty() ? stage_.name + " " + last().name : linear.borrowed_from;
  const Count weights = checked_product({linear.matrices, linear.n, linear.k}, kSize);
  const Bytes size(bytes_of_elements(weights, linear.format));
  // Experts of several formats are several steps of one name.
  last().data.weights = {
      owner + " " + print(size.count()), linear.matrices, {linear.k, linear.n}, size};
}

void StageWriter::hold_matrices(const Linear& linear) {
  use_matrices(linear);
  if (linear.borrowed_from.empty()) {
    count_matrices(linear);
  }
}

Activations StageWriter::linear(std::string name, OpKind kind, const Activations& input, Count rows,
                                const Linear& linear) {
  Activations output = add_gemm(std::move(name), kind, input, rows * linear.matrices, linear);
  set_key(last().keys, "m", print(rows));
  if (linear.matrices > 1) {
    set_key(last().keys, "batch", print(linear.matrices));
  }
  hold_matrices(linear);
  return output;
}

Activations StageWriter::project(Projection projection, const LayerFormats& formats,
                                 const Activations& input, Count n, Count k, bool bias) {
  return linear(std::string(name_of(projection)) + "_proj", OpKind::Projection, input, tokens_,
                {n, k, formats.projections.at(projection), bias});
}

std::vector<Activations> StageWriter::project_all(const std::vector<NamedLinear>& parts,
                                                  std::string_view separator,
                                                  const Activations& input) {
  return fused(parts, separator, [&](const NamedLinear& gemm) {
    return linear(gemm.name + "_proj", OpKind::Projection, input, tokens_, gemm.linear);
  });
}

Activations StageWriter::experts(std::string name, const Activations& input, const Linear& one,
                                 const ExpertGroup& group) {
  if (group.count == 0) {
    return {};
  }
  Linear all = one;
  all.matrices = group.count;
  Activations output;
  if (!group.loads.empty()) {
    const Count rows = std::reduce(group.loads.begin(), group.loads.end());
    output = add_gemm(std::move(name), OpKind::Experts, input, rows, one);
    set_key(last().keys, "groups", print_value(group.loads));
    use_matrices(all);
  }
  const Count before = stage_.holdings.parameters;
  count_matrices(all);
  stage_.holdings.idle_parameters +=
      checked_product({(stage_.holdings.parameters - before) / group.count, group.idle}, kSize);
  return output;
}

Activations StageWriter::rowwise(std::string name, RowFunction function, const RowInputs& inputs,
                                 Count rows, Count columns, Keys keys) {
  ModelStep& step = add(std::move(name), OpKind::Rowwise, keys);
  // The step before has just written its input, so as much of that as fits is in the cache.
  for (const auto& [key, text] : Keys{{"op", "rowwise"},
                                      {"function", print_value(function)},
                                      {"m", print(rows)},
                                      {"n", print(columns)},
                                      {"cache", "warm"}}) {
    step.keys.values.emplace(key, Setting{text, step.keys.origin});
  }
  const RowSteps steps = steps_of(function);
  step.data = {.reads = {{"A", inputs.a},
                         {"B", steps.adds_b || steps.multiplies_by_b ? inputs.b : Activations{}},
                         {"table", inputs.table}},
               .heads = inputs.heads,
               .in_place = inputs.in_place,
               .own_terms = inputs.own_terms};
  std::erase_if(step.data.reads, [](const StepOperand& operand) { return operand.parts.empty(); });
  return inputs.in_place ? inputs.a : result("C", {rows / inputs.heads, columns * inputs.heads});
}

Activations StageWriter::norm(std::string name, const RowInputs& inputs, Count rows, Count columns,
                              Count weighted) {
  const Norm kind = model_.architecture.norm;
  const bool adds = !inputs.b.empty();
  const RowFunction rms = adds ? RowFunction::AddRmsNorm : RowFunction::RmsNorm;
  const RowFunction layer = adds ? RowFunction::AddLayerNorm : RowFunction::LayerNorm;
  Activations output =
      rowwise(std::move(name), kind == Norm::Rms ? rms : layer, inputs, rows, columns);
  if (adds) {
    const Activation normed = (*this)[output];
    result("sum", normed.extent);
  }
  constexpr std::array<Count, names_of(Norm{}).size()> kWeightsOfColumn{1, 2, 1, 0};
  hold_weights(weighted * kWeightsOfColumn[static_cast<std::size_t>(kind)]);
  return output;
}

Activations StageWriter::collective(std::string name, const char* op, const Activations& input,
                                    Count rows, Count columns) {
  return exchange(std::move(name), op, model_.inference.tp, input,
                  checked_product({rows, columns}, kSize), {rows, columns});
}

Activations StageWriter::exchange(std::string name, const char* op, Count devices,
                                  const Activations& input, Count elements, Extent extent,
                                  std::optional<Dtype> sent_as) {
  if (devices == 1) {
    return input;
  }
  const Dtype dtype = model_.precision.dtype;
  const Count bytes = round_up(size_of(sent_as.value_or(dtype), elements).count(),
                               devices * size_of(dtype).count());
  add(std::move(name), OpKind::Collective,
      {{"op", op}, {"devices", print(devices)}, {"bytes", print(bytes)}})
      .data.reads = {{"X", input}};
  return result("Y", extent);
}

void StageWriter::hold_weights(Count parameters) {
  Holdings& held = stage_.holdings;
  held.parameters = checked_sum(held.parameters, parameters, kSize);
  const Count bytes = checked_product({parameters, size_of(model_.precision.dtype).count()}, kSize);
  grow(held.weights, bytes);
  grow(held.vectors, bytes);
}

void StageWriter::hold_cache(Count tokens, Count heads, Count width, const WeightFormat& format) {
  const Count batch = held_sequences(model_.inference);
  const Bytes size(
      bytes_of_elements(checked_product({batch, tokens, heads, width}, kSize), format));
  grow(stage_.holdings.cache, size.count());
  last().data.cache = {stage_.name + " cache", sequences() * heads, {tokens, width}, size};
  last().data.writes.clear();
}

void StageWriter::hold_state(Count elements, Dtype dtype) {
  const Count bytes =
      checked_product({held_sequences(model_.inference), elements, size_of(dtype).count()}, kSize);
  grow(stage_.holdings.cache, bytes);
  grow(stage_.holdings.state, bytes);
}

// The residual stays beside every step's input and output.
void StageWriter::hold_activations(Count rows, Count columns) {
  const Count elements = checked_sum(checked_product({rows, columns}, kSize),
                                     tokens_ * model_.architecture.residual_width(), kSize);
  const Bytes bytes(checked_product({elements, size_of(model_.precision.dtype).count()}, kSize));
  stage_.holdings.activations = std::max(stage_.holdings.activations, bytes);
}

}  // namespace tilesim
