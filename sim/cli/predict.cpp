#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/cli/commands.hpp"
#include "sim/table/csv.hpp"

namespace tilesim {

Reply predict_command(const Arguments& arguments) {
  const Topology topology = load_topology(*arguments.topology, arguments.topology_overrides);
  const Table table = read_csv(arguments.inputs.front());
  if (table.rows.empty()) {
    throw InputError(table.file + ": the table has a header and no rows. Add a case.");
  }
  std::vector<Case> cases;
  cases.reserve(table.rows.size());
  for (const TableRow& row : table.rows) {
    cases.push_back({&table, &row, &topology});
  }
  ProgressBar bar;
  const auto predictions = predict(cases, arguments.workload_overrides, arguments.workers(bar));
  Table result = with_predictions(table, predictions, arguments.workload_overrides);

  Reply reply{.document = {aligned(result), rows_as_json(result), std::move(result)},
              .warnings = misspelt_columns(table)};
  for (const Prediction& prediction : predictions) {
    if (prediction.status != Status::Ok) {
      reply.warnings.push_back(prediction.reason);
    }
  }
  if (std::ranges::count(predictions, Status::Ok, &Prediction::status) == 0) {
    reply.code = ExitCode::BadInput;
    reply.failures.push_back(table.file + ": no row could be simulated.");
  }
  return reply;
}

}  // namespace tilesim
