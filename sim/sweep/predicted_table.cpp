#include "sim/sweep/predicted_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/text.hpp"
#include "sim/base/text_file.hpp"
#include "sim/explore/cases.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/table/table_reader.hpp"

namespace tilesim {
namespace {

// Enough that workers seldom wait for a batch's slowest case.
constexpr std::size_t kBatchRows = 2000;
constexpr Count kRefusalsShown = 8;

std::vector<Case> cases_of(const Table& table, const Topology& topology) {
  std::vector<Case> cases;
  cases.reserve(table.rows.size());
  for (const TableRow& row : table.rows) {
    cases.push_back({&table, &row, &topology});
  }
  return cases;
}

}  // namespace

PredictedTable predict_table(const std::string& path, const Topology& topology,
                             const std::vector<Override>& overrides, const Workers& workers,
                             const std::function<void(Table)>& keep) {
  TableReader reader(read_text(path, kMaxTableBytes), path);
  PredictedTable result;
  InertKeys inert;
  Count failed = 0;
  const auto warn = [&](const std::string& warning) {
    if (std::ranges::find(result.warnings, warning) == result.warnings.end()) {
      result.warnings.push_back(warning);
    }
  };
  do {
    Table batch = reader.read(kBatchRows);
    std::ranges::for_each(warnings_of(batch), warn);
    if (batch.rows.empty() && result.simulated + failed > 0) {
      break;
    }
    check_has_cases(batch);
    const auto rows = static_cast<double>(reader.row_count());
    const double done = real(result.simulated + failed);
    const Workers of_batch{
        workers.processes,
        part_of(workers.progress, done / rows, (done + real(std::ssize(batch.rows))) / rows)};
    const auto predictions = predict(cases_of(batch, topology), overrides, of_batch);
    for (const Prediction& prediction : predictions) {
      if (prediction.status == Status::Ok) {
        ++result.simulated;
      } else if (++failed <= kRefusalsShown) {
        warn(prediction.reason);
      }
    }
    inert.add_rows(batch, topology, overrides, reader.row_count());
    keep(with_predictions(std::move(batch), predictions, overrides));
  } while (!reader.done());
  std::ranges::copy(inert.warnings(), std::inserter(result.warnings, result.warnings.begin()));
  if (failed > kRefusalsShown) {
    warn(fmt::format("{}: {} of {} could not be simulated. The reason column says why.", path,
                     with_commas(failed), counted(failed + result.simulated, "row")));
  }
  return result;
}

}  // namespace tilesim
