#include "sim/program/text/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/base/parameters.hpp"
#include "sim/base/syntax.hpp"

namespace tilesim {
namespace {

constexpr Range kOneUp{1, 0x1p31 - 1};
constexpr Range kZeroUp{0, 0x1p31 - 1};
constexpr Range kTotal{0, 0x1p63};
constexpr Range kCost{0, 1e15};
constexpr Range kElementBits{1, 64};
constexpr Range kSlots{1, 65'000};
constexpr Range kWarps{1, 4096};
// So that no product of sides, slots and bits passes 64 bits.
constexpr Range kTileSide{1, 0x1p26};

template <class Value>
concept Arithmetic = std::is_arithmetic_v<Value>;

// Spells each type of value, and reads it.
class Spelt {
 public:
  Spelt(const LaunchNames& names, Range range) : names_(&names), range_(range) {}

  template <Arithmetic Number>
  std::string write(Number number) const {
    return fmt::format("{}", number);
  }
  template <Arithmetic Number>
  bool read(std::string_view text, Number& number) const {
    const bool is_number = read_number(text, number);
    const auto value = static_cast<double>(number);
    return is_number && value >= range_.low && value <= range_.high;
  }
  template <Arithmetic Number>
  std::string allowed(Number /*number*/) const {
    return fmt::format("a {}number from {} to {}", std::is_integral_v<Number> ? "whole " : "",
                       range_.low, range_.high);
  }

  static bool read(std::string_view text, bool& flag) {
    flag = text == "true" || text == "1";
    return flag || text == "false" || text == "0";
  }
  static std::string allowed(bool /*flag*/) { return "true or false"; }

  template <NamedEnum Enum>
  std::string write(Enum value) const {
    return print_value(value);
  }
  template <NamedEnum Enum>
  bool read(std::string_view text, Enum& value) const {
    return detail::Codec<Enum>::read(text, value, {});
  }
  template <NamedEnum Enum>
  std::string allowed(Enum /*value*/) const {
    return detail::Codec<Enum>::allowed({});
  }

  template <class Unit, class Number>
  std::string write(Quantity<Unit, Number> quantity) const {
    return write(quantity.count());
  }
  template <class Unit, class Number>
  bool read(std::string_view text, Quantity<Unit, Number>& quantity) const {
    Number number{};
    const bool is_sound = read(text, number);
    quantity = Quantity<Unit, Number>(number);
    return is_sound;
  }
  template <class Unit, class Number>
  std::string allowed(Quantity<Unit, Number> quantity) const {
    return allowed(quantity.count());
  }

  static std::string write(const std::string& text) { return as_quoted(text); }
  static bool read(std::string_view text, std::string& value) {
    value = unquoted(text).value_or(std::string(text));
    return value != text || is_identifier(text);
  }
  static std::string allowed(const std::string& /*text*/) { return "a name, or text in quotes"; }

  // Every digit is kept, so that the time is the same.
  static std::string write(Delay delay) {
    return fmt::format(R"("{} {}")", delay.amount, delay.in_cycles ? "cycles" : "s");
  }
  static bool read(std::string_view text, Delay& delay) {
    return detail::Codec<Delay>::read(unquoted(text).value_or(std::string(text)), delay, {});
  }
  static std::string allowed(Delay /*delay*/) { return detail::Codec<Delay>::allowed({}); }

  template <class Declaration>
  std::string write(Id<Declaration> id) const {
    return id ? names_of_kind(id)[id.index] : "";
  }
  template <class Declaration>
  bool read(std::string_view text, Id<Declaration>& id) const {
    id.index = names_of_kind(id).find(text).value_or(Id<Declaration>::kNone);
    return bool(id);
  }
  static std::string allowed(TensorId /*id*/) { return "a tensor that is declared above"; }
  static std::string allowed(BufferId /*id*/) { return "a buffer that is declared above"; }

  std::string write(Extent extent) const { return write(std::array{extent.rows, extent.columns}); }
  bool read(std::string_view text, Extent& extent) const {
    std::array<Count, 2> sides{};
    const bool is_sound = read(text, sides);
    extent = {sides[0], sides[1]};
    return is_sound;
  }
  std::string allowed(Extent extent) const {
    return "(rows, columns), each " + allowed(extent.rows);
  }

  template <class Value>
  std::string write(const std::optional<Value>& value) const {
    return value ? write(*value) : "";
  }
  template <class Value>
  bool read(std::string_view text, std::optional<Value>& value) const {
    return read(text, value.emplace());
  }
  template <class Value>
  std::string allowed(const std::optional<Value>& /*value*/) const {
    return allowed(Value{});
  }

  template <class Value, std::size_t kSize>
  std::string write(const std::array<Value, kSize>& values) const {
    return "(" + write_all(values) + ")";
  }
  template <class Value, std::size_t kSize>
  bool read(std::string_view text, std::array<Value, kSize>& values) const {
    std::vector<Value> all;
    const bool is_sound = read(text, all) && all.size() == kSize;
    std::copy_n(all.begin(), is_sound ? kSize : 0, values.begin());
    return is_sound;
  }
  std::string allowed(const Placement& levels) const {
    return "(SIP, cube, PE), each " + allowed(levels[0]);
  }

  template <class Value>
  std::string write(const std::vector<Value>& values) const {
    return "[" + write_all(values) + "]";
  }
  template <class Value>
  bool read(std::string_view text, std::vector<Value>& values) const {
    const auto items = bracketed_items(text);
    return items && std::ranges::all_of(*items, [&](std::string_view item) {
             return read(item, values.emplace_back());
           });
  }
  template <class Value>
  std::string allowed(const std::vector<Value>& /*values*/) const {
    return "a list in [brackets], each item " + allowed(Value{});
  }

 private:
  template <class Values>
  std::string write_all(const Values& values) const {
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const auto& value : values) {
      items.push_back(write(value));
    }
    return joined(items);
  }

  const Names& names_of_kind(TensorId /*id*/) const { return names_->tensors; }
  const Names& names_of_kind(BufferId /*id*/) const { return names_->buffers; }

  const LaunchNames* names_;
  Range range_;
};

class FieldMaker {
 public:
  explicit FieldMaker(const LaunchNames& names) : names_(names) {}

  template <class Value>
  TextField operator()(std::string_view key, Value& value, Range range = {}) const {
    const Spelt spelt(names_, range);
    return {key, false, [spelt, &value] { return spelt.write(value); },
            [spelt, &value](std::string_view text) { return spelt.read(text, value); },
            [spelt, &value] { return spelt.allowed(value); }};
  }

  template <class Value>
  TextField required(std::string_view key, Value& value, Range range = {}) const {
    TextField field = (*this)(key, value, range);
    field.is_required = true;
    return field;
  }

 private:
  const LaunchNames& names_;
};

}  // namespace

std::string identifier_like(const std::string& wanted,
                            const std::function<bool(const std::string&)>& is_taken) {
  std::string stem;
  for (const char letter : wanted) {
    if (is_identifier(std::string{'_', letter})) {
      stem += letter;
    } else if (!stem.empty() && !stem.ends_with('_')) {
      stem += '_';
    }
  }
  stem.resize(stem.size() - (stem.ends_with('_') && !wanted.ends_with('_') ? 1 : 0));
  stem = is_identifier(stem) && stem != "inf" ? stem : "_" + stem;
  std::string name = stem;
  for (int number = 2; is_taken(name); ++number) {
    name = fmt::format("{}_{}", stem, number);
  }
  return name;
}

void Names::add(const std::string& name, std::size_t count) {
  indices_.emplace(name, static_cast<std::uint16_t>(names_.size()));
  names_.push_back(name);
  names_.resize(names_.size() + count - 1);
}

const std::string& Names::add_like(const std::string& wanted, std::size_t count) {
  add(identifier_like(wanted, [&](const std::string& name) { return indices_.contains(name); }),
      count);
  return names_[names_.size() - count];
}

std::optional<std::uint16_t> Names::find(std::string_view name) const {
  const auto found = indices_.find(name);
  return found == indices_.end() ? std::nullopt : std::optional(found->second);
}

std::uint16_t Names::index_of(std::string_view name, const Line& line) const {
  const std::optional<std::uint16_t> index = find(name);
  if (!index) {
    fail_text(line.origin, line.text, unknown_name(std::string(name), names_));
  }
  return *index;
}

const Names& LaunchNames::of(OperandGroup::Kind kind) const {
  const std::array all{&copies, &mmas, &vectors, &barriers, &buffers, &queues};
  return *all.at(static_cast<std::size_t>(kind) -
                 static_cast<std::size_t>(OperandGroup::Kind::Copy));
}

TextFields fields_of(ProgramLine& program, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field("useful_flops", program.useful_flops, kTotal), field("dtype", program.dtype),
          field("chunks_a_piece", program.chunks_a_piece, kOneUp)};
}

TextFields fields_of(Tensor& tensor, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field.required("dtype", tensor.dtype),
          field("bits", tensor.bits, kElementBits),
          field("batch", tensor.batch, {1, 0x1p48}),
          field.required("extent", tensor.extent, kOneUp),
          field.required("granule", tensor.granule, kOneUp),
          field("contents", tensor.contents),
          field("placement", tensor.placement),
          field("home", tensor.home),
          field("dirty", tensor.dirty),
          field("ragged", tensor.ragged, kZeroUp)};
}

TextFields fields_of(LaunchLine& launch, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field.required("clusters", launch.clusters, {1, 0x1p32}),
          field("cluster_size", launch.cluster_size, {1, 32}),
          field("registers", launch.registers, {0, 0x1p16}),
          field("spills", launch.spills, kZeroUp),
          field("warps", launch.warps, kWarps),
          field("extra_scratchpad", launch.extra_scratchpad, {-0x1p48, 0x1p48}),
          field("pinned", launch.pinned),
          field("by_sip", launch.shares[0], {0, 0x1p32}),
          field("by_cube", launch.shares[1], {0, 0x1p32}),
          field("by_pe", launch.shares[2], {0, 0x1p32}),
          field("host_writes", launch.host_writes),
          field("host_reads", launch.host_reads)};
}

TextFields fields_of(Buffer& buffer, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field("space", buffer.space),
          field.required("dtype", buffer.dtype),
          field("bits", buffer.bits, kElementBits),
          field.required("extent", buffer.extent, kOneUp),
          field("slots", buffer.slots, kSlots),
          field("overlays", buffer.overlays),
          field("paired", buffer.paired),
          field("at_least", buffer.at_least, {0, 0x1p40})};
}

TextFields fields_of(Barrier& barrier, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field("slots", barrier.ring_slots, kSlots), field("arrivals", barrier.arrivals, kOneUp),
          field("awaited", barrier.awaited), field("latency", barrier.latency, kCost)};
}

TextFields fields_of(CopySpec& copy, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field("kind", copy.kind),
          field("method", copy.method),
          field.required("tensor", copy.tensor),
          field.required("buffer", copy.buffer),
          field.required("box", copy.box, kOneUp),
          field("access", copy.access, {1, 1024}),
          field("segment", copy.segment, kOneUp),
          field("passes", copy.passes, {1, 1024}),
          field("wraps", copy.wraps),
          field("cached", copy.cached),
          field("by_sector", copy.by_sector),
          field("issue", copy.issue),
          field("addressing", copy.addressing, kCost),
          field("instructions", copy.instructions, kCost),
          field("holds_scratchpad", copy.holds_scratchpad, kCost),
          field("atomic", copy.atomic),
          field("acquires", copy.acquires),
          field("previous", copy.previous),
          field("timing_only", copy.timing_only),
          field("any_may_win", copy.any_may_win)};
}

TextFields fields_of(MmaSpec& mma, const LaunchNames& names) {
  const FieldMaker field(names);
  return {field("method", mma.method),
          field.required("dtype", mma.dtype),
          field.required("a", mma.a),
          field.required("b", mma.b),
          field.required("target", mma.target),
          field.required("m", mma.m, kTileSide),
          field.required("n", mma.n, kTileSide),
          field.required("k", mma.k, kTileSide),
          field("transpose_a", mma.transpose_a),
          field("transpose_b", mma.transpose_b),
          field("warp_grid", mma.warp_grid, kWarps),
          field("swapped", mma.swapped),
          field("serialised", mma.serialised),
          field("operations", mma.beside.operations, kCost),
          field("special_operations", mma.beside.special_operations, kCost),
          field("scratchpad", mma.beside.scratchpad, kCost),
          field("chain", mma.beside.chain, kCost)};
}

TextFields fields_of(VectorSpec& vector, const LaunchNames& names) {
  const FieldMaker field(names);
  VectorCost& cost = vector.cost;
  return {field("activity", vector.activity),
          field("operations", cost.operations, kCost),
          field("special_operations", cost.special_operations, kCost),
          field("scratchpad", cost.scratchpad, kCost),
          field("chain", cost.chain, kCost),
          field("stall", cost.stall, kCost),
          field("latency", cost.latency, kCost),
          field("parameters", vector.meaning.parameters),
          field("formula", vector.meaning.formula)};
}

TextFields fields_of(QueueLine& queue, const LaunchNames& names) {
  const FieldMaker field(names);
  constexpr Range kShare{1e-6, 1e6};
  return {field("slots", queue.slots, kSlots),
          field("slot", queue.slot, kOneUp),
          field("home", queue.home),
          field("sent_bytes", queue.spec.sent_bytes, kShare),
          field("received_bytes", queue.spec.received_bytes, kShare),
          field("handover", queue.spec.handover),
          field("stands_for", queue.spec.stands_for, {1, 0x1p24})};
}

TextFields fields_of(Role& role, const LaunchNames& names) {
  return {FieldMaker(names).required("warps", role.warps, kWarps)};
}

std::vector<std::string> print_fields(const TextFields& fields, const TextFields& usual) {
  std::vector<std::string> items;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const std::string value = fields[index].write();
    if (fields[index].is_required || value != usual[index].write()) {
      items.push_back(fmt::format("{}={}", fields[index].key, value));
    }
  }
  return items;
}

void read_fields(std::string_view text, const TextFields& fields, const Line& line) {
  std::set<std::string_view> given;
  for (const std::string_view item : comma_items(text)) {
    const auto [key, value] = key_and_value(item);
    const auto field = std::ranges::find(fields, key, &TextField::key);
    if (field == fields.end()) {
      std::vector<std::string> keys;
      std::ranges::transform(fields, std::back_inserter(keys),
                             [](const TextField& one) { return std::string(one.key); });
      fail_text(line.origin, item,
                key.empty() ? "is not key=value." : unknown_name(std::string(key), keys));
    }
    if (!given.insert(key).second) {
      line.fail(fmt::format("{} is given twice.", key));
    }
    if (!field->read(value)) {
      fail_text(line.origin, item, fmt::format("must be {}.", field->allowed()));
    }
  }
  for (const TextField& field : fields) {
    if (field.is_required && !given.contains(field.key)) {
      line.fail(
          fmt::format("this {} needs {}, which is {}.", line.word(), field.key, field.allowed()));
    }
  }
}

}  // namespace tilesim
