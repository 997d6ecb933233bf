#include "sim/ops/workload_parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

// The keys that an operation has and some others may lack.
const std::set<std::string>& own_keys(const Operation& operation) {
  static std::map<const Operation*, std::set<std::string>> known;
  const auto [entry, is_new] = known.try_emplace(&operation);
  if (is_new) {
    Workload blank(operation);
    Parameters keys;
    blank.parts.declare(keys);
    blank.parts.declare_mapping(keys);
    blank.tiling.parts.declare(keys);
    blank.tiling.parts.declare_mapping(keys);
    for (const Parameter& key : keys.all()) {
      entry->second.insert(key.path);
    }
    for (const std::string_view key : operation.shared_keys) {
      entry->second.emplace(key);
    }
  }
  return entry->second;
}

void declare_others(Parameters& keys, const Operation& own, Parts Operation::*parts,
                    DeclareParts declare = &Parts::declare) {
  for (const Operation& other : operations()) {
    if (&other != &own) {
      declare_foreign(keys, other.*parts, declare, own_keys(own));
    }
  }
}

// An operation's required keys are checked later, with a message that names them all.
void add_as_optional(Parameters& keys, const Parameters& more) {
  for (const Parameter& key : more.all()) {
    keys.add(key).required = false;
  }
}

void declare_mapping(Parameters& keys, Workload& workload) {
  keys.optional("registers", workload.registers,
                "Registers a thread, as the compiler reported. Absent: estimated", {1, 65536});
  keys.optional("smem_bytes", workload.smem_bytes,
                "Shared memory a block, likewise. Absent: the style's buffers", {0, 0x1p40});
  keys.optional("spills", workload.spills, "Spilled 4-byte words a thread, likewise", {0, 65536});
  keys.optional("sips", workload.sips, "SIPs to run on", {1, 1024});
  keys.optional("target_pes", workload.target_pes,
                "The PEs to run on, numbered through the machine, in place of `sips`, "
                "`cubes_per_sip` and `pes_per_cube`",
                {0, 0x1p20});
  keys.optional("in_scratchpad", workload.in_scratchpad,
                "The tensors, such as `[A, C]`, that their owners keep in their scratchpads (TCM), "
                "which leaves less for the kernel's buffers");
  keys.optional("in_sram", workload.in_sram, "Those that they keep in their cubes' SRAM");
  keys.optional("scratchpad_in_use", workload.scratchpad_in_use,
                "What other data takes of each scratchpad meanwhile, such as a model's residual",
                {0, kDimension.high});
  workload.parts.declare_mapping(keys);
}

// What `key` means, each time with the operations to which it means that.
std::string meanings_of(const std::string& key) {
  std::vector<std::pair<std::string_view, std::vector<std::string>>> meanings;
  for (const Operation& operation : operations()) {
    if (!own_keys(operation).contains(key)) {
      continue;
    }
    Workload blank(operation);
    const std::string_view meaning = parameters_of(blank).find(key)->meaning;
    auto same = std::ranges::find(meanings, meaning, &decltype(meanings)::value_type::first);
    if (same == meanings.end()) {
      same = meanings.insert(same, {meaning, {}});
    }
    same->second.push_back("`" + operation.name + "`");
  }
  std::vector<std::string> sentences;
  sentences.reserve(meanings.size());
  for (const auto& [meaning, names] : meanings) {
    sentences.push_back(fmt::format("{}: {}", joined(names), meaning));
  }
  return joined(sentences, ". ");
}

}  // namespace

void declare_op(Parameters& keys, const Operation*& operation) {
  std::vector<const Operation*> all;
  for (const Operation& one : operations()) {
    all.push_back(&one);
  }
  keys.add(choice_key("op", operation, "The operation", all));
}

Parameters parameters_of(Workload& workload) {
  const Operation& operation = *workload.op;
  Parameters keys;
  keys.optional("name", workload.name, "Shown in results. Absent: the file's name");
  keys.optional("description", workload.description, "One line for `tilesim list`");
  declare_op(keys, workload.op);
  keys.optional("kernel", workload.kernel,
                "The kernel style, by name or file. Absent: the topology's default");
  Parameters shape;
  workload.parts.declare(shape);
  add_as_optional(keys, shape);
  declare_others(keys, operation, &Operation::keys);
  keys.optional("dtype", workload.dtype, "The type of A, or of Q");
  keys.optional("b_dtype", workload.b_dtype, "The type of B, or of K and V. Absent: `dtype`");
  keys.optional("out_dtype", workload.out_dtype,
                "The result's type. Absent: `dtype`, but f32 for tf32, f16 for fp8 and 4 bits, and "
                "i32 for an "
                "integer GEMM");
  add_as_optional(keys, parameters_of(workload.tiling));
  declare_others(keys, operation, &Operation::tiling);
  declare_others(keys, operation, &Operation::tiling, &Parts::declare_mapping);
  declare_mapping(keys, workload);
  declare_others(keys, operation, &Operation::keys, &Parts::declare_mapping);
  keys.optional("cache", workload.cache,
                "`warm` times a second run, with what the first left in L2");
  keys.optional(
      "duty", workload.duty,
      "`sustained` runs back to back: each run writes back what the last left in L2, and the "
      "power cap can lower the clock");
  keys.optional("exact", workload.exact,
                "Whether everything is simulated, with no sampling or symmetry");
  keys.optional("clock_mhz", workload.clock_mhz, "Pins the PE clock, in MHz", {1, 1e6});
  return keys;
}

bool applies_to(const Operation& operation, const std::string& key) {
  const auto has_key = [&](const Operation& one) { return own_keys(one).contains(key); };
  return has_key(operation) || std::ranges::none_of(operations(), has_key);
}

std::vector<std::string> tiling_keys() {
  Tiling tiling;
  Parameters keys = parameters_of(tiling);
  for (const Operation& operation : operations()) {
    declare_foreign(keys, operation.tiling);
    declare_foreign(keys, operation.tiling, &Parts::declare_mapping);
  }
  return keys.paths();
}

std::vector<std::string> tiling_keys(const Operation& operation) {
  Parts parts = operation.keys;
  Parameters shape;
  parts.declare(shape);
  std::vector<std::string> keys = tiling_keys();
  std::erase_if(keys, [&](const std::string& key) { return shape.find(key) != nullptr; });
  return keys;
}

std::vector<std::string> mapping_keys(const Operation& operation) {
  Workload blank(operation);
  Parameters keys;
  declare_mapping(keys, blank);
  return keys.paths();
}

std::string own_value(const Workload& workload, std::string_view key) {
  Parts parts = workload.parts;
  Parameters keys;
  parts.declare(keys);
  const Parameter* found = keys.find(key);
  return found == nullptr ? "" : found->write();
}

std::vector<ParameterListing> workload_key_listing() {
  Workload blank;
  std::vector<ParameterListing> rows = listing(parameters_of(blank), {});
  for (ParameterListing& row : rows) {
    if (std::string meanings = meanings_of(row.path); !meanings.empty()) {
      row.meaning = std::move(meanings);
    }
  }
  return rows;
}

}  // namespace tilesim
