#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "sim/cli/command.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/ops/default_styles.hpp"
#include "sim/report/validation/probe_report.hpp"
#include "sim/table/csv.hpp"

namespace tilesim {
namespace {

class Probe : public Command {
 public:
  Help help() const override {
    return {"probe", "Time transfers, with their routes, and the hardware probes",
            "-t chiplet --case dma_far_cube"};
  }

  void declare(Options& options) override {
    arguments.declare_machine(options).required = true;
    options.text("--against", against_,
                 "A card's probes, or a table of case and time_ns, to set beside the results");
    options.each("--case", cases_, "Only these cases. One transfer alone is shown hop by hop");
    options.text("--from", from_, "Time a transfer of your own from these nodes, such as host")
        .excludes = "--case";
    options.text("--to", to_, "The nodes that it goes to, such as sip0.cube1.slice0..7").needs =
        "--from";
    const auto read_bytes = [this](const std::string& text) {
      const bool good = (parse(text, bytes_) || parse(text + " B", bytes_)) && bytes_ > Bytes(0) &&
                        bytes_ <= Bytes(Count{1} << 30);
      return std::string(good ? "" : "must be a size from 1 B to 1 GiB, such as 64KiB");
    };
    options.add({.names = "--bytes",
                 .help = fmt::format("What each of its flows moves ({})", print(bytes_)),
                 .read = read_bytes,
                 .needs = "--from"});
  }

  Reply run() const override {
    arguments.refuse_workload_overrides();
    if (from_ && !to_) {
      throw InputError("--from needs --to, the nodes that the data goes to.");
    }
    const Topology topology = load_topology(*arguments.topology, arguments.topology_overrides);
    check_default_styles(topology.machine);
    const std::optional<Table> against =
        against_ ? std::optional(read_csv(*against_)) : std::nullopt;
    ProgressBar bar;
    const ProbeResults results =
        from_ ? probe_transfer(topology, named_transfer(topology, *from_, *to_, bytes_))
              : probe_cases(topology, split(joined(cases_), ","), arguments.workers(bar).progress);
    Reply reply{.document = probe_report(results, against ? &*against : nullptr),
                .warnings = results.warnings};
    const Table& table = reply.document.table;
    const auto is_measured = [&](const TableRow& row) {
      return !table.cell(row, "measured").empty();
    };
    if (against && std::ranges::none_of(table.rows, is_measured)) {
      reply.warnings.push_back(
          fmt::format("--against has no effect: {} has none of these cases.", *against_));
    }
    InertKeys inert;
    inert.add_probes(topology);
    std::ranges::copy(inert.warnings(), std::back_inserter(reply.warnings));
    return reply;
  }

 private:
  std::optional<std::string> against_;
  std::vector<std::string> cases_;
  std::optional<std::string> from_;
  std::optional<std::string> to_;
  Bytes bytes_{Count{16} << 10};
};

}  // namespace

std::unique_ptr<Command> probe_command() {
  return std::make_unique<Probe>();
}

}  // namespace tilesim
