#include "sim/model/stream_steps.hpp"

namespace tilesim {
namespace {

// The last step's result stands for all the streams.
Activations as_streams(StageWriter& writer, Activations written) {
  writer[written].extent = {writer.tokens(), writer.model().architecture.residual_width()};
  writer[written].needed_rows = writer.tokens();
  return written;
}

}  // namespace

Activations start_streams(StageWriter& writer, const Streams& form, const Activations& embedding) {
  const Count copies = form.are_mixed ? form.count : 1;
  return as_streams(
      writer,
      writer.rowwise("streams_start", RowFunction::Gather, {embedding}, writer.tokens() * copies,
                     writer.model().architecture.hidden, {{"k", print(writer.tokens())}}));
}

// The projection's kernel also finds the streams' norm, and the sum's kernel shapes the weights.
Mixture read_streams(StageWriter& writer, const Streams& form, const std::string& reader,
                     const Activations& streams) {
  const Count hidden = writer.model().architecture.hidden;
  const Count tokens = writer.tokens();
  const WeightFormat format = plain_format(writer.model().precision.dtype);
  Mixture mixture{streams};
  if (form.are_mixed) {
    const bool is_final = reader == "final";
    mixture.weights =
        writer.linear(reader + "_streams_proj", OpKind::Projection, streams, tokens,
                      {is_final ? form.count : form.weights, form.count * hidden, format, true});
    writer.hold_weights(is_final ? 1 : form.scales);
  } else {
    // One query scores each stream, through the weights of a norm.
    mixture.weights = writer.linear(reader + "_streams_proj", OpKind::Projection, streams,
                                    tokens * form.count, {1, hidden, format});
    writer.hold_weights(hidden);
  }
  mixture.sum = writer.rowwise(reader + "_streams_sum", RowFunction::WeightedSum,
                               {.a = streams, .table = mixture.weights, .own_terms = true}, tokens,
                               hidden, {{"k", print(form.count)}});
  return mixture;
}

Activations update_streams(StageWriter& writer, const Streams& form, const Mixture& before,
                           const Activations& result) {
  const Count hidden = writer.model().architecture.hidden;
  return as_streams(
      writer, form.are_mixed ? writer.rowwise("streams_mix", RowFunction::Mix,
                                              {before.streams, result, before.weights},
                                              writer.tokens(), hidden, {{"k", print(form.count)}})
                             : writer.rowwise("residual_add", RowFunction::Add,
                                              {before.streams, result}, writer.tokens(), hidden));
}

}  // namespace tilesim
