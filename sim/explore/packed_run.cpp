#include "sim/explore/packed_run.hpp"

#include <nlohmann/json.hpp>

namespace nlohmann {

// Amounts and times are their counts.
template <class Amount>
struct adl_serializer<Amount, std::void_t<decltype(std::declval<Amount>().count())>> {
  static void to_json(json& out, Amount amount) { out = amount.count(); }
  static void from_json(const json& in, Amount& amount) {
    amount = Amount(in.get<decltype(amount.count())>());
  }
};

template <class Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

}  // namespace nlohmann

namespace tilesim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Utilisation, mean, highest, busiest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinkUse, index, name, utilisation, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceTime, launch, role, source, shares)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Traffic, loaded, stored, cache_read, missed, memory_read,
                                   memory_written, scratchpad, sram)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Statistics, time, skipped, cycles, pinned_clock, launch_times,
                                   pe_time, utilisation, critical_path, fullness, links, sources,
                                   traffic, issued_flops, mmas, activations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PowerBreakdown, amounts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BoardPower, mean, limit, capped, parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PoweredRun, statistics, power, longest_pass)

std::string packed_run(const PoweredRun& run) {
  std::string bytes;
  nlohmann::json::to_cbor(run, bytes);
  return bytes;
}

PoweredRun unpacked_run(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<PoweredRun>();
}

}  // namespace tilesim
