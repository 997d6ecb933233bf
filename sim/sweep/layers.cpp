#include "sim/sweep/layers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "sim/base/catalog.hpp"
#include "sim/base/files.hpp"
#include "sim/base/text.hpp"
#include "sim/base/text_file.hpp"
#include "sim/base/values.hpp"
#include "sim/explore/cases.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/table/table_reader.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

// Each layer's whole report is kept. `predict` takes longer tables.
constexpr std::size_t kMaxLayers = 10'000;
constexpr Count kMaxRepeats = Count{1} << 30;
constexpr std::size_t kSkippedShown = 10;

std::string name_of_row(const Table& table, const TableRow& row) {
  for (const char* column : {"name", "layer", "layer name", "layer_name"}) {
    if (const std::string_view name = table.cell(row, column); !name.empty()) {
      return std::string(name);
    }
  }
  return table.kind == TableKind::ScaleSim ? row.cells.front() : fmt::format("line {}", row.line);
}

// How many times a row runs. Throws InputError.
Count repeats_of(const Case& one, const Workload& workload) {
  const std::string_view cell = one.table->cell(*one.row, "count");
  Count count = 1;
  if (!cell.empty() && (!parse(cell, count) || count < 1 || count > kMaxRepeats)) {
    throw InputError(fmt::format("{}: count is {}, but must be a whole number from 1 to {}.",
                                 one.origin(), in_quotes(cell), with_commas(kMaxRepeats)));
  }
  // nccl-tests give this name to the elements of a message, or of one device's share of it.
  const auto number = [&](const char* key) { return plain_number(one.table->cell(*one.row, key)); };
  const double elements = number("bytes").value_or(0) / size_of(workload.dtype).real();
  if (count > 1 && (number("count") == elements ||
                    number("count") == elements / number("devices").value_or(1))) {
    throw InputError(fmt::format(
        "{}: count would repeat the row, but equals its number of elements. Rename the column.",
        one.origin()));
  }
  return count;
}

// A sum without some of its rows would pass for the network's time.
void check_none_skipped(const Table& table, std::vector<std::string> skipped) {
  if (const Count rows = std::ssize(skipped); rows > 0) {
    skipped.resize(std::min(skipped.size(), kSkippedShown));
    throw InputError(fmt::format(
        "{}\n{}: {} of {} cannot run, so there is no sum. `tilesim predict` times the others.",
        joined(skipped, "\n"), table.file, with_commas(rows),
        counted(std::ssize(table.rows), "row")));
  }
}

}  // namespace

bool names_a_table(const std::string& name_or_path) {
  std::error_code ignored;
  const std::string extension = lower_case(fs::path(name_or_path).extension().string());
  const bool is_named_so = extension == ".csv" || extension == ".tsv";
  // A pipe can be read only once, so its name must tell.
  if (!fs::is_regular_file(name_or_path, ignored)) {
    return is_named_so;
  }
  for (const FileKind kind : {FileKind::Topology, FileKind::Workload, FileKind::Style}) {
    if (std::ranges::count(bundled_names(kind), lower_case(name_or_path)) > 0) {
      return false;
    }
  }
  if (fs::file_size(name_or_path, ignored) > static_cast<std::uintmax_t>(kMaxTextBytes.count())) {
    return extension != ".yaml" && extension != ".yml" && extension != ".json";
  }
  const std::string text = read_text(name_or_path, kMaxTableBytes);
  // A table whose header is wrong should get a table's message, and not YAML's.
  return is_table(text) || (is_named_so && text.find(':') == std::string::npos);
}

std::vector<std::string> for_each_layer(const Table& table, const std::vector<Override>& overrides,
                                        const std::function<void(const Workload&, Count)>& use) {
  std::vector<std::string> skipped;
  for (const TableRow& row : table.rows) {
    try {
      Workload workload = workload_of({&table, &row}, overrides);
      workload.name = name_of_row(table, row);
      use(workload, repeats_of({&table, &row}, workload));
    } catch (const Refusal& refusal) {
      skipped.push_back(fmt::format("{}:{}: {}", table.file, row.line, refusal.what()));
    } catch (const InputError& error) {
      skipped.emplace_back(error.what());
    }
  }
  return skipped;
}

std::vector<std::string> run_layers(const Table& table, const Topology& topology,
                                    const std::vector<Override>& overrides, const Workers& workers,
                                    bool verifies,
                                    const std::function<void(const Layer&)>& finished) {
  check_has_cases(table);
  if (table.rows.size() > kMaxLayers) {
    throw InputError(table.file + ": the table is over run's limit of 10,000 rows. Use predict.");
  }
  // A mistake in the file is reported before anything is simulated.
  check_none_skipped(table, for_each_layer(table, overrides, [](const Workload&, Count) {}));
  StyleLibrary styles;
  double done = 0;
  const auto run_layer = [&](const Workload& workload, Count count) {
    if (verifies) {
      check_verifiable(workload);
    }
    const double rows = real(std::ssize(table.rows));
    const Progress of_row = part_of(workers.progress, done / rows, (done + 1) / rows);
    ++done;
    // Timing is quick beside verifying.
    Layer layer{
        workload, count,
        simulate(topology, workload, styles, {workers.processes, verifies ? Progress() : of_row})};
    if (verifies) {
      layer.verification = verify(workload, layer.result.kernel.program, of_row);
    }
    finished(layer);
    if (of_row) {
      of_row(1);
    }
  };
  check_none_skipped(table, for_each_layer(table, overrides, run_layer));
  InertKeys inert(styles);
  inert.add_rows(table, topology, overrides);
  std::vector<std::string> warnings = warnings_of(table, true);
  std::ranges::copy(inert.warnings(), std::back_inserter(warnings));
  return warnings;
}

}  // namespace tilesim
