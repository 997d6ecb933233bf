#include "sim/model/mixers.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/model/family_rules.hpp"
#include "sim/ops/tiling.hpp"

namespace tilesim {
namespace {

constexpr Range kChosenKeysRange{1, 0x1p24};

Dtype state_dtype_of(const Config& config) {
  constexpr std::string_view kKeys = "mamba_ssm_cache_dtype mamba_ssm_dtype";
  const std::string name = config.get<std::string>(kKeys).value_or("float32");
  if (name != "float32" && name != "bfloat16" && name != "float16") {
    config.fail(kKeys,
                fmt::format("is '{}', but must be float32, bfloat16 or float16.", printable(name)));
  }
  return name == "float32" ? Dtype::F32 : name == "float16" ? Dtype::F16 : Dtype::Bf16;
}

}  // namespace

std::optional<RecurrentMixer> read_recurrence(const Config& config) {
  const std::optional<RecurrenceKind> kind = config.get<RecurrenceKind>("recurrence.kind");
  if (!kind) {
    return std::nullopt;
  }
  const FamilyRules rules(config);
  RecurrentMixer mixer{.kind = *kind};
  mixer.taps = rules.find("recurrence.taps", {2, 16}).value_or(0);
  if (kind == RecurrenceKind::Convolution) {
    return mixer;
  }
  mixer.heads = rules.find("recurrence.heads", kModelHeads).value_or(1);
  mixer.key_heads = rules.find("recurrence.key_heads", kModelHeads).value_or(mixer.heads);
  if (mixer.heads % mixer.key_heads != 0) {
    throw InputError(fmt::format(
        "{}: the recurrent layers have {} of values, which {} of keys cannot share evenly. Correct "
        "{} or {}.",
        config.origin(), counted(mixer.heads, "head"), counted(mixer.key_heads, "group"),
        config.get<std::string>("recurrence.heads").value_or(""),
        config.get<std::string>("recurrence.key_heads").value_or("")));
  }
  mixer.key_dim = rules.find("recurrence.key_dim", kHeadWidth).value_or(1);
  mixer.value_dim = rules.find("recurrence.value_dim", kHeadWidth).value_or(mixer.key_dim);
  mixer.decay = config.get<Decay>("recurrence.decay").value_or(Decay::Token);
  mixer.delta_rule = config.flag("recurrence.delta_rule");
  mixer.decay_rank = rules.holds("recurrence.narrow_decay") ? mixer.key_dim : 0;
  mixer.gate_rank = rules.holds("recurrence.narrow_gate") ? mixer.key_dim : 0;
  if (config.switched_on("recurrence.has_norm")) {
    mixer.norm = config.get<RecurrenceNorm>("recurrence.norm").value_or(RecurrenceNorm::Head);
  }
  mixer.state_dtype = state_dtype_of(config);
  return mixer;
}

std::optional<Indexer> read_indexer(const Config& config, const Architecture& model) {
  const FamilyRules rules(config);
  const std::optional<Count> heads = rules.find("indexer.heads", kModelHeads);
  if (!heads) {
    return std::nullopt;
  }
  const Indexer indexer{*heads,
                        rules.find("indexer.head_dim", kHeadWidth).value_or(1),
                        rules.find("indexer.top_k", kChosenKeysRange).value_or(1),
                        rules.find("indexer.block_size", {1, 4096}).value_or(1),
                        config.flag("indexer.heads_choose"),
                        config.get<Dtype>("indexer.dtype")};
  if (!indexer.heads_choose && model.q_rank == 0) {
    config.fail("q_lora_rank", "must be given, since the indexer's queries come from that rank.");
  }
  return indexer;
}

std::optional<Streams> read_streams(const Config& config) {
  const FamilyRules rules(config);
  const Count count = rules.find("streams.count", {0, 32}).value_or(0);
  if (count == 0) {
    return std::nullopt;
  }
  return Streams{count, config.has("streams.weights"),
                 rules.find("streams.weights", kModelWidth).value_or(0),
                 rules.find("streams.scales", kModelWidth).value_or(0)};
}

}  // namespace tilesim
