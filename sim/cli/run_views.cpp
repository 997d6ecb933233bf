#include "sim/cli/run_views.hpp"

#include <fmt/core.h>

#include "sim/report/html/run_page.hpp"
#include "sim/trace/chrome_trace.hpp"
#include "sim/trace/replay.hpp"

namespace tilesim {
namespace {

// The printed time has three decimals.
constexpr Time kPrintedPrecision = std::chrono::nanoseconds(1);

std::vector<std::string> remarks_on(const Selection& selection, Time printed, Time replayed) {
  std::vector<std::string> remarks;
  if (selection.from >= replayed) {
    remarks.push_back(fmt::format("--trace-window starts after the run has ended, at {:.3f} us.",
                                  microseconds(replayed)));
  }
  if (std::chrono::abs(replayed - printed) >= kPrintedPrecision) {
    remarks.push_back(fmt::format(
        "the timeline simulates every step and ends at {:.3f} us; the result, which was "
        "sampled, at {:.3f} us.",
        microseconds(replayed), microseconds(printed)));
  }
  return remarks;
}

}  // namespace

std::vector<std::string> RunViews::write(const Topology& topology, const Workload& workload,
                                         const Result& result, const Document& document,
                                         const Progress& progress) const {
  const Machine& machine = topology.machine;
  const Program& program = result.kernel.program;
  const Time length = result.statistics.time;
  Selection selection = window;
  if (pes) {
    selection.members = chosen_members(*pes, topology.floorplan, program.pes);
  }

  std::vector<std::string> warnings;
  std::optional<Recording> recording;
  if (report) {
    recording.emplace(machine, program, selection, length);
  }
  const auto run_before = [&](std::vector<Observer*> observers) {
    if (recording) {
      observers.insert(observers.end(),
                       {&recording->tracer, &recording->grid, &recording->origins});
    }
    const Time replayed = replay(topology, workload, result, observers, progress);
    warnings = remarks_on(selection, length, replayed);
    if (recording) {
      recording->tracer.finish();
      recording->length = replayed;
      recording->remarks = warnings;
    }
  };

  if (trace) {
    trace->stream([&](const Sink& sink) {
      ChromeTrace file(machine, topology.floorplan, program.pes, most_slices, sink);
      Tracer tracer(machine, program, selection, length, file);
      run_before({&tracer});
      tracer.finish();
      if (const std::optional<std::string> notice = file.notice()) {
        warnings.push_back(*notice);
      }
      file.finish(workload.name + " on " + machine.name, warnings);
    });
  } else if (report) {
    run_before({});
  }
  if (report) {
    report->write(run_page(topology, workload, result, document, *recording));
  }
  return warnings;
}

}  // namespace tilesim
