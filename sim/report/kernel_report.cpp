#include "sim/report/kernel_report.hpp"

#include <fmt/core.h>

#include "sim/ops/operation.hpp"
#include "sim/program/leading_launch.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kLabelWidth = 12;

Json launch_fields(const Machine& machine, const Program& program, const Launch& launch) {
  const Footprint& footprint = launch.footprint;
  const Occupancy occupancy = occupancy_of(machine, program.pes, footprint, launch.cluster_size);
  return {{"name", launch.name},
          {"blocks", launch.blocks()},
          {"threads", footprint.warps * machine.pe.warp_size},
          {"smem_bytes", footprint.scratchpad.count()},
          {"registers", footprint.registers},
          {"spills", footprint.spills},
          {"blocks_per_pe", occupancy.blocks_per_pe},
          {"occupancy_limit", occupancy.limited_by},
          {"waves", static_cast<double>(launch.clusters) /
                        static_cast<double>(occupancy.resident_clusters)}};
}

// The inputs whose place in the machine bears on the time.
Json input_fields(const Machine& machine, const Program& program) {
  Json inputs = Json::object();
  for (const Tensor& tensor : program.tensors) {
    const bool has_a_choice =
        machine.network.sliced() || program.pes.sips() > 1 || tensor.home != Home::Memory;
    if (tensor.contents == Contents::Input && has_a_choice && program.pes.size() > 1) {
      const Placement placement = tensor.placement.value_or(at_every_level(Sharding::Interleaved));
      inputs[tensor.name] = {{"placement", print_value(placement)}, {"home", name_of(tensor.home)}};
    }
  }
  return inputs;
}

}  // namespace

std::string describe_mapping(const Kernel& kernel) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : chosen_keys(kernel.tiling, mapping_parameters_of)) {
    keys.push_back(fmt::format("{}: {}", key, value));
  }
  return joined(keys);
}

std::string describe_inputs(const Machine& machine, const Program& program) {
  std::vector<std::string> places;
  const Json inputs = input_fields(machine, program);
  for (const auto& [name, place] : inputs.items()) {
    places.push_back(fmt::format("{} in {}, {}", printable(name), place["home"].get<std::string>(),
                                 place["placement"].get<std::string>()));
  }
  return places.empty() ? "" : "taken to be in place, as stored: " + joined(places, "; ");
}

std::string labelled(std::string_view label, const std::string& text) {
  return fmt::format("{:<{}}{}\n", label, kLabelWidth, wrapped(text, kLabelWidth));
}

std::string describe_tiling(const Kernel& kernel) {
  return kernel.style->lowering->describe(kernel.tiling);
}

void add_kernel_fields(Json& object, const Machine& machine, const Kernel& kernel) {
  Table chosen{.file = "", .columns = {}, .rows = {TableRow{}}};
  for (const auto& [key, value] : chosen_keys(kernel.tiling)) {
    chosen.columns.push_back(key);
    chosen.rows[0].cells.push_back(value);
  }
  object["kernel"] = kernel.style->name;
  object["tiling"] = rows_as_json(chosen)[0];
  object["inputs"] = input_fields(machine, kernel.program);
  object["pes"] = kernel.program.pes.size();
  Json launches = Json::array();
  for (const Launch& launch : kernel.program.launches) {
    launches.push_back(launch_fields(machine, kernel.program, launch));
  }
  for (const char* key : {"smem_bytes", "blocks_per_pe", "waves"}) {
    object[key] = launches[leading_launch(kernel.program)][key];
  }
  object["launches"] = std::move(launches);
}

std::string describe_launches(const Json& object) {
  std::string text;
  for (const Json& launch : object["launches"]) {
    const Count registers = launch["registers"];
    const Count spills = launch["spills"];
    std::string line =
        object["launches"].size() > 1 ? launch["name"].get<std::string>() + ": " : "";
    line += fmt::format("{} on {} in {:.2f} waves; {} a PE, limited by {}; {} B shared",
                        counted(launch["blocks"], "block"), counted(object["pes"], "PE"),
                        launch["waves"].get<double>(), launch["blocks_per_pe"].get<Count>(),
                        launch["occupancy_limit"].get<std::string>(),
                        with_commas(launch["smem_bytes"]));
    line += registers > 0 ? fmt::format(", {} registers", registers) : "";
    line += spills > 0 ? fmt::format(", {} words spilled", spills) : "";
    text += labelled(text.empty() ? "occupancy" : "", line);
  }
  return text;
}

}  // namespace tilesim
