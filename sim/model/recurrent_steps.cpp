#include "sim/model/mixer_steps.hpp"

namespace tilesim {
namespace {

class RecurrenceWriter {
 public:
  RecurrenceWriter(StageWriter& writer, const RecurrentMixer& mixer, const LayerFormats& formats)
      : writer_(writer),
        model_(writer.model().architecture),
        mixer_(mixer),
        formats_(formats),
        tokens_(writer.tokens()),
        heads_(writer.share(mixer.heads)),
        key_heads_(writer.share(mixer.key_heads)),
        keys_(key_heads_ * mixer.key_dim),
        values_(heads_ * mixer.value_dim) {}

  // One gate comes before the convolution, and one after it.
  Activations write_convolution(const Activations& input) {
    const Count width = writer_.share(model_.hidden);
    const std::vector<Activations> parts =
        writer_.split(writer_.project(Projection::MixerIn, formats_, input, 3 * width,
                                      model_.hidden, model_.biases.recurrence_in),
                      {width, width, width});
    Activations mixed =
        writer_.rowwise("input_gate", RowFunction::Multiply, {parts[0], parts[1]}, tokens_, width);
    mixed = writer_.rowwise("output_gate", RowFunction::Multiply,
                            {convolve(mixed, width), parts[2]}, tokens_, width);
    return project_out(mixed, width);
  }

  Activations write_with_state(const Activations& input) {
    const Count decays = mixer_.decay == Decay::None || mixer_.decay == Decay::Head
                             ? 0
                             : heads_ * (mixer_.decay == Decay::Channel ? mixer_.key_dim : 1);
    std::vector<NamedLinear> parts{
        part("qkv", Projection::MixerIn, 2 * keys_ + values_),
        part("gate", Projection::MixerGate, mixer_.gate_rank > 0 ? mixer_.gate_rank : values_)};
    if (decays > 0) {
      parts.push_back(part("decay", Projection::MixerDecay,
                           mixer_.decay_rank > 0 ? mixer_.decay_rank : decays));
    }
    if (mixer_.delta_rule) {
      parts.push_back(part("beta", Projection::MixerBeta, heads_));
    }
    std::vector<Activations> projected = writer_.project_all(parts, "_", input);
    projected.resize(4);
    const Activations gate =
        widened(Projection::MixerGate, projected[1], mixer_.gate_rank, values_);
    const Activations decay =
        widened(Projection::MixerDecay, projected[2], mixer_.decay_rank, decays);
    const std::vector<Activations> qkv = writer_.split(
        mixer_.taps > 0 ? convolve(projected[0], 2 * keys_ + values_)
                        : writer_.rowwise("qkv_activation", RowFunction::Silu, {projected[0]},
                                          tokens_, 2 * keys_ + values_),
        {2 * keys_, values_});
    const Activations mixed =
        recur({{"Q K", qkv[0]}, {"V", both(qkv[1], both(decay, projected[3]))}});
    // Each decay has a bias, each head a rate, and in Mamba-2 a weight for its own input.
    writer_.hold_weights(decays > 0 ? decays + heads_ * (is_mamba() ? 2 : 1) : 0);
    return project_out(gated(mixed, gate), values_);
  }

 private:
  bool is_mamba() const { return mixer_.kind == RecurrenceKind::Mamba2; }

  NamedLinear part(const char* name, Projection projection, Count width) const {
    return {
        name,
        {width, model_.hidden, formats_.projections.at(projection), model_.biases.recurrence_in}};
  }

  Activations widened(Projection projection, const Activations& narrow, Count rank, Count width) {
    return rank > 0 ? writer_.project(projection, formats_, narrow, width, rank) : narrow;
  }

  Activations project_out(const Activations& mixed, Count width) {
    return writer_.project(Projection::MixerOut, formats_, mixed, model_.hidden, width,
                           model_.biases.recurrence_out);
  }

  void add(const std::string& op, StageWriter::Keys keys, std::vector<StepOperand> reads) {
    ModelStep& step = writer_.add(op, OpKind::Recurrence, keys);
    set_key(step.keys, "op", op);
    set_key(step.keys, "batch", print(writer_.sequences()));
    set_key(step.keys, "seq_q", print(writer_.new_tokens()));
    step.data.reads = std::move(reads);
  }

  Activations convolve(const Activations& input, Count channels) {
    add("causal_conv1d", {{"channels", print(channels)}, {"window", print(mixer_.taps)}},
        {{"X", input}});
    writer_.hold_weights(channels * (mixer_.taps + (model_.biases.convolution ? 1 : 0)));
    writer_.hold_state(channels * (mixer_.taps - 1), writer_.model().precision.dtype);
    return writer_.result("Y", {tokens_, channels});
  }

  Activations recur(std::vector<StepOperand> reads) {
    const std::string op(name_of(mixer_.kind));
    if (is_mamba()) {
      add(op,
          {{"q_heads", print(heads_)},
           {"groups", print(key_heads_)},
           {"state_dim", print(mixer_.key_dim)},
           {"head_dim", print(mixer_.value_dim)}},
          std::move(reads));
    } else {
      add(op,
          {{"v_heads", print(heads_)},
           {"q_heads", print(key_heads_)},
           {"head_dim", print(mixer_.key_dim)},
           {"v_head_dim", print(mixer_.value_dim)},
           {"decay", print_value(mixer_.decay)},
           {"delta", print(mixer_.delta_rule)}},
          std::move(reads));
    }
    set_key(writer_.last().keys, "state_dtype", print_value(mixer_.state_dtype));
    writer_.hold_state(values_ * mixer_.key_dim, mixer_.state_dtype);
    return writer_.result("O", {tokens_, values_});
  }

  Activations gated(const Activations& mixed, const Activations& gate) {
    if (mixer_.norm == RecurrenceNorm::None) {
      return writer_.rowwise("output_gate", RowFunction::GatedSilu, {gate, mixed}, tokens_,
                             values_);
    }
    const Count norms = mixer_.norm == RecurrenceNorm::Head    ? mixer_.heads
                        : mixer_.norm == RecurrenceNorm::Group ? mixer_.key_heads
                                                               : 1;
    if (norms < writer_.model().inference.tp) {
      // The devices that share a norm add up their squares: an f32 for each token.
      const Count columns =
          ceil_div(size_of(Dtype::F32).count(), size_of(writer_.model().precision.dtype).count());
      writer_.collective("gated_norm_all_reduce", "all_reduce", mixed, tokens_, columns);
    }
    const Count own = writer_.share(norms);
    writer_.hold_weights(mixer_.norm == RecurrenceNorm::Head ? mixer_.value_dim : values_);
    return writer_.rowwise("gated_norm", RowFunction::GatedRmsNorm,
                           {.a = mixed, .b = gate, .heads = own}, tokens_ * own, values_ / own);
  }

  StageWriter& writer_;
  const Architecture& model_;
  const RecurrentMixer& mixer_;
  const LayerFormats& formats_;
  Count tokens_;
  // One device's heads, and the columns of its keys and of its values.
  Count heads_;
  Count key_heads_;
  Count keys_;
  Count values_;
};

}  // namespace

Activations write_recurrence(StageWriter& writer, const Activations& input,
                             const RecurrentMixer& mixer, const LayerFormats& formats) {
  RecurrenceWriter steps(writer, mixer, formats);
  return mixer.kind == RecurrenceKind::Convolution ? steps.write_convolution(input)
                                                   : steps.write_with_state(input);
}

}  // namespace tilesim
