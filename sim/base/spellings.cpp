#include "sim/base/spellings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "sim/base/text.hpp"

namespace tilesim {
namespace {

using enum CellKind;

// Lists of names are separated by spaces, and the first name is the standard one.
struct Key {
  CellKind kind;
  std::string_view names;
  std::string_view names_in_attention{};
  std::string_view doubtful_names{};
  std::string_view names_if_number{};
};

constexpr auto kKeys = std::to_array<Key>({
    {Whole, "m"},
    {Whole, "n"},
    {Whole, "k"},
    {Whole, "batch batch_count", "batch_size bs", "", "b"},
    {Whole, "count repeat repeats"},
    {Whole, "q_heads", "heads num_heads n_heads num_q_heads num_attention_heads"},
    {Whole, "kv_heads", "num_kv_heads n_kv_heads num_key_value_heads"},
    {Whole, "head_dim", "head_size d_head"},
    {Whole, "v_head_dim"},
    {Whole, "window", "window_size sliding_window"},
    {Whole, "page_size"},
    {Whole, "tile_m block_m block_size_m bm cta_m tile_size_m", "block_q"},
    {Whole, "tile_n block_n block_size_n bn cta_n tile_size_n", "block_kv"},
    {Whole, "tile_k block_k block_size_k bk cta_k tile_size_k"},
    {Whole, "stages num_stages n_stages"},
    {Whole, "warps num_warps n_warps"},
    {Whole, "group_m group_size_m"},
    {Whole, "group_n group_size_n"},
    {Whole, "cluster_m"},
    {Whole, "cluster_n"},
    {Whole, "split_k split_k_slices"},
    {Whole, "partition", "partition_size"},
    {Whole, "blocks"},
    {Whole, "registers n_regs"},
    {Whole, "smem_bytes"},
    {Whole, "spills n_spills"},
    {Whole, "sips"},
    {Whole, "cubes_per_sip"},
    {Whole, "pes_per_cube"},
    {Whole, "devices"},
    {Whole, "bytes"},
    {Whole, "launches"},
    {Whole, "sm_cycles"},
    {Whole, "dram_read_bytes"},
    {Whole, "dram_write_bytes"},
    {Whole, "l2_read_bytes"},
    {Real, "time_us"},
    {Real, "clock_mhz"},
    {Real, "measured_clock_mhz"},
    {Real, "power_w"},
    {Real, "value"},
    {Real, "soft_cap", "softcap logits_soft_cap attn_logit_softcapping"},
    {List, "seq_q", "seqlen_q q_len q_seq_len"},
    {List, "seq_kv", "seqlen_kv seqlen_k seq_k kv_len kv_seq_len"},
    {List, "groups"},
    {Word, "op"},
    {Word, "dtype data_type a_dtype in_dtype input_dtype", "", "precision"},
    {Word, "b_dtype", "kv_dtype"},
    {Word, "out_dtype output_dtype c_dtype"},
    {Word, "schedule"},
    {Word, "fixup"},
    {Word, "atomic"},
    {Word, "order"},
    {Word, "atomic_width"},
    {Word, "algorithm"},
    {Word, "protocol"},
    {Word, "cache"},
    {Word, "duty"},
    // BLAS is column-major, so its transposes are not ours.
    {Flag, "transpose_a", "", "trans_a"},
    {Flag, "transpose_b", "", "trans_b"},
    {Flag, "broadcast_a"},
    {Flag, "causal", "is_causal"},
    {Flag, "pre_load_v"},
    {Flag, "return_previous"},
    {Text, "kernel"},
    {Text, "epilogue"},
    {Text, "gpu gpu_name device_name"},
    {Text, "probe"},
    {Text, "unit"},
});

constexpr std::string_view kNamesOfTime =
    "time runtime latency duration elapsed elapsed_time kernel_time gpu_time measured_time";

struct TimeUnit {
  std::string_view names;
  double microseconds;
};

constexpr auto kNamesOfUnits = std::to_array<TimeUnit>({
    {"ns nsec nsecond nanoseconds", 1e-3},
    {"us usec usecond microseconds", 1},
    {"ms msec msecond milliseconds", 1e3},
    {"s sec second seconds", 1e6},
});

constexpr auto kWords = std::to_array<std::string_view>({
    "f16 fp16 float16 half",
    "bf16 bfloat16",
    "f32 fp32 float32 float",
    "tf32 tfloat32 tensorfloat32",
    "fp8 f8 float8 e4m3 e5m2 fp8_e4m3 fp8_e5m2 f8e4m3 f8e5m2 float8_e4m3 float8_e4m3fn float8_e5m2",
    "fp8 fe4m3 fe5m2",
    "i8 int8 s8 u8 uint8",
    "i32 int32 s32",
    "gemm matmul",
    "atomic_reduce",
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "all_to_all",
    "data_parallel",
    "split_k",
    "stream_k",
    "acq_rel",
});

// Tab, space, no-break space, narrow no-break space, thin space, zero-width space, and the
// byte-order mark that is left where two files were joined.
constexpr auto kBlanks = std::to_array<std::string_view>(
    {"\t", " ", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xE2\x80\x8B", "\xEF\xBB\xBF"});

// The micro sign and the Greek mu in UTF-8, and the micro sign of Windows-1252.
constexpr auto kMicros = std::to_array<std::string_view>({"\xC2\xB5", "\xCE\xBC", "\xB5"});

template <class Visit>
void for_each_name(std::string_view names, Visit visit) {
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    visit(squeezed(name));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
}

std::string_view first_name(std::string_view names) {
  return names.substr(0, names.find(' '));
}

template <class Value>
using ByName = std::map<std::string, Value>;

template <class Value>
std::optional<Value> look_up(const ByName<Value>& values, std::string_view name) {
  constexpr std::size_t kLongestName = 64;
  const auto found = name.size() > kLongestName ? values.end() : values.find(squeezed(name));
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

ByName<ColumnMeaning> all_meanings() {
  ByName<ColumnMeaning> meanings;
  for (const Key& key : kKeys) {
    for (const auto& [names, trust] : {std::pair{key.names, Trust::Always},
                                       std::pair{key.names_in_attention, Trust::InAttention},
                                       std::pair{key.doubtful_names, Trust::Never},
                                       std::pair{key.names_if_number, Trust::IfNumber}}) {
      const ColumnMeaning meaning{first_name(key.names), key.kind, trust};
      for_each_name(names, [&](const std::string& name) { meanings.emplace(name, meaning); });
    }
  }
  const auto add_time = [&](const std::string& name, double microseconds) {
    meanings.emplace(name, ColumnMeaning{"time_us", Real, Trust::Always, microseconds});
  };
  for_each_name(kNamesOfTime, [&](const std::string& stem) {
    add_time(stem, 0);
    for (const TimeUnit& unit : kNamesOfUnits) {
      for_each_name(unit.names,
                    [&](const std::string& name) { add_time(stem + name, unit.microseconds); });
    }
  });
  add_time("us", 1);
  add_time("ms", 1e3);
  return meanings;
}

template <std::size_t Size>
std::size_t size_of_prefix(std::string_view text, const std::array<std::string_view, Size>& any) {
  const auto found =
      std::ranges::find_if(any, [&](std::string_view one) { return text.starts_with(one); });
  return found == any.end() ? 0 : found->size();
}

}  // namespace

std::string_view without_blanks(std::string_view text) {
  while (const std::size_t size = size_of_prefix(text, kBlanks)) {
    text.remove_prefix(size);
  }
  while (true) {
    const auto* const last =
        std::ranges::find_if(kBlanks, [&](std::string_view one) { return text.ends_with(one); });
    if (last == kBlanks.end()) {
      return text;
    }
    text.remove_suffix(last->size());
  }
}

std::string squeezed(std::string_view name) {
  constexpr std::string_view kPunctuation = "_-.()[]#\"'\r\n";
  std::string letters;
  while (!name.empty()) {
    const std::size_t blank = size_of_prefix(name, kBlanks);
    const std::size_t micro = size_of_prefix(name, kMicros);
    if (micro > 0) {
      letters += 'u';
    } else if (blank == 0 && kPunctuation.find(name.front()) == std::string_view::npos) {
      letters += name.front();
    }
    name.remove_prefix(std::max<std::size_t>(blank + micro, 1));
  }
  return lower_case(letters);
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return "'" + printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

std::optional<ColumnMeaning> meaning_of(std::string_view header) {
  static const ByName<ColumnMeaning> meanings = all_meanings();
  return look_up(meanings, header);
}

std::optional<double> microseconds_in(std::string_view unit) {
  static const ByName<double> units = [] {
    ByName<double> all;
    for (const TimeUnit& one : kNamesOfUnits) {
      for_each_name(one.names, [&](const std::string& name) { all[name] = one.microseconds; });
    }
    return all;
  }();
  return look_up(units, unit);
}

std::string standard_word(std::string_view text) {
  static const ByName<std::string_view> words = [] {
    ByName<std::string_view> all;
    for (const std::string_view names : kWords) {
      for_each_name(names, [&](const std::string& name) { all[name] = first_name(names); });
    }
    return all;
  }();
  constexpr auto kLibraries =
      std::to_array<std::string_view>({"torch.", "tl.", "jnp.", "np.", "numpy.", "tf."});
  const std::string lowered = lower_case(without_blanks(text));
  const std::string name = lowered.substr(size_of_prefix(lowered, kLibraries));
  return std::string(look_up(words, name).value_or(lowered));
}

std::optional<double> plain_number(std::string_view text) {
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  const std::optional<double> number = plain_number(text);
  // In "4.000" the point may separate thousands.
  const bool is_ambiguous = text.size() > 4 && text.ends_with(".000");
  if (!number || is_ambiguous || !is_exact_whole(*number)) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(*number);
}

bool is_exact_whole(double number) {
  constexpr double kLargestExact = 0x1p53;
  return number == std::trunc(number) && std::abs(number) <= kLargestExact;
}

std::optional<bool> truth_of(std::string_view text) {
  constexpr auto kTrue = std::to_array<std::string_view>({"1", "1.0", "true", "yes", "on"});
  constexpr auto kFalse = std::to_array<std::string_view>({"0", "0.0", "false", "no", "off"});
  const std::string word = lower_case(text);
  const bool is_true = std::ranges::count(kTrue, word) > 0;
  return is_true || std::ranges::count(kFalse, word) > 0 ? std::optional(is_true) : std::nullopt;
}

}  // namespace tilesim
