#include "sim/sweep/sweep.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "sim/base/text.hpp"
#include "sim/base/used_files.hpp"
#include "sim/cli/command.hpp"
#include "sim/cli/messages.hpp"
#include "sim/cli/side_file.hpp"
#include "sim/report/html/exploration_page.hpp"
#include "sim/report/sweep_report.hpp"
#include "sim/sweep/interruption.hpp"
#include "sim/sweep/model_subject.hpp"
#include "sim/sweep/sweep_runner.hpp"
#include "sim/sweep/workload_subject.hpp"
#include "sim/table/csv.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

constexpr Count kLargestSeed = Count{1} << 53;

std::unique_ptr<Subject> subject_of(const std::string& name, const std::vector<Override>& fixed) {
  if (names_a_model(name)) {
    return std::make_unique<ModelSubject>(name, fixed);
  }
  return std::make_unique<WorkloadSubject>(name, fixed);
}

// Empty unless the result goes to an ordinary file.
std::string journal_beside(const std::string& output) {
  std::error_code ignored;
  const bool is_special = output.starts_with("/dev/std") || output.starts_with("/dev/fd/") ||
                          output.starts_with("/proc/") ||
                          (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored));
  return output.empty() || output == "-" || is_special ? "" : output + ".journal";
}

class SweepCommand : public Command {
 public:
  SweepCommand() {
    arguments.processes = std::max(arguments.processes / MpiWorld::ranks_here(), 1);
  }

  Help help() const override {
    return {"sweep", "Simulate a workload over many machines or shapes",
            "streamk_gemm -t h100 --vary topology.pe.count=100:160:20 "
            "--vary topology.memory.bandwidth=x1,x2 --pareto time,energy"};
  }

  void declare(Options& options) override {
    options.text("workload", workload_, "A workload or a language model, bundled or a file")
        .required = true;
    arguments.declare_machine(options).required = true;
    arguments.declare_processes(options);
    arguments.declare_exact(options);
    options
        .each("--vary", options_.varied,
              "PATH=VALUES: a list (64,128 or x0.5,x1,x2) or a range (1:8, 0:64:16, 64:512:x2)")
        .required = true;
    options.count("--sample", sample_, 1, kMostSweptPoints, "Take N of the points at random");
    options.count("--seed", seed_, 0, kLargestSeed, "Another sample; by default 0").needs =
        "--sample";
    options.text(
        "--cost", options_.cost,
        "Adds a column, such as 'area * time' or 'pes + memory.bandwidth / 1e11', in base units");
    options.each("--pareto", options_.pareto,
                 "Marks the front over these columns, such as time,energy,area or max:COLUMN");
    options.add({"--area", "The most mm2 that a machine may take; larger ones are not simulated",
                 Option::Takes::One, [this](const std::string& text) {
                   Area& area = options_.area.emplace();
                   const bool is_read = parse(text, area) || parse(text + " mm2", area);
                   return std::string(
                       is_read && area > Area() ? "" : "must be an area above 0, such as 600mm2");
                 }});
    options.text("--fill", options_.fill, "A topology key that grows or shrinks to fill that area")
        .needs = "--area";
    options.flag("--resume", resume_, "Go on from the journal beside -o");
    options.add({"--shard", "I/N: only every Nth point, with I counted from 0 or from 1",
                 Option::Takes::One, [this](const std::string& text) {
                   options_.share = share_of(text);
                   return std::string(
                       options_.share ? "" : "must be I/N with I from 0 to N, such as 2/8");
                 }});
    options.several("--merge", merged_, "Join all the shards' CSV files instead of simulating")
        .excludes = "--shard";
    report_.declare(options);
  }

  Reply run() const override {
    const std::string path = merged_.empty() ? journal_beside(arguments.output) : "";
    if (resume_ && path.empty()) {
      throw InputError("--resume needs -o FILE, beside which the journal lies, and no --merge.");
    }
    if (!path.empty()) {
      claim_output(path, "the journal");
      claim_output(Journal::aside_of(path), "an earlier journal");
    }
    Machines machines(*arguments.topology, arguments.topology_overrides);
    const std::unique_ptr<Subject> subject = subject_of(workload_, arguments.workload_overrides);
    SweepOptions options = options_;
    options.release = TILESIM_VERSION;
    if (sample_) {
      options.sampling = {*sample_, seed_};
    }
    const std::optional<Output> report = report_.open();
    Sweep sweep(*subject, machines, options);
    std::shared_ptr<Journal> journal;
    try {
      const MpiWorld world(options.share || !merged_.empty());
      if (world.rank() > 0) {
        follow_sweep(sweep, arguments.processes, world);
        return {.has_result = false};
      }
      journal = std::make_shared<Journal>(path, sweep.identity(), sweep.size(), resume_);
      prepare(sweep, *journal);
      ProgressBar bar;
      lead_sweep(sweep, *journal, arguments.workers(bar), world);
    } catch (const Interrupted&) {
      Reply reply{.code = ExitCode::Interrupted, .has_result = false};
      if (journal) {
        reply.failures.push_back(fmt::format(
            "interrupted after {} of {}. {}", with_commas(journal->size()),
            counted(sweep.size(), "point"),
            path.empty() ? "With -o FILE, a sweep can be resumed." : "Add --resume to go on."));
      }
      return reply;
    }
    return finished(sweep, journal, report);
  }

 private:
  // They come before the work, which may take hours.
  std::vector<std::string> warnings_on_options(const Sweep& sweep) const {
    std::vector<std::string> warnings;
    if (sample_ && !sweep.is_sample()) {
      warnings.emplace_back(
          "--sample takes every point here, so neither it nor --seed has an effect.");
    }
    if (arguments.has_jobs_option && !merged_.empty()) {
      warnings.emplace_back("-j has no effect, since --merge simulates nothing.");
    }
    if (is_one_of_several() && arguments.format != Format::Csv) {
      warnings.emplace_back(
          "--merge reads only CSV. To join this shard with the others, add --format csv.");
    }
    return warnings;
  }

  bool is_one_of_several() const { return options_.share && options_.share->count > 1; }

  void prepare(Sweep& sweep, Journal& journal) const {
    print_warnings(warnings_on_options(sweep));
    print_warnings(sweep.inert_key_warnings());
    if (journal.set_aside()) {
      fmt::print(stderr,
                 "An unfinished sweep's journal is now {}. To go on with that one, move it back "
                 "and use --resume.\n",
                 printable(*journal.set_aside()));
    } else if (resume_) {
      fmt::print(stderr, "Resuming with {} of {} done.\n", with_commas(journal.size()),
                 counted(sweep.size(), "point"));
    }
    if (!merged_.empty()) {
      std::vector<Table> shards;
      shards.reserve(merged_.size());
      for (const std::string& file : merged_) {
        shards.push_back(read_csv(file));
      }
      if (!sweep.merge(shards, journal)) {
        print_warnings(
            {"the files are not shards of this release, so their rows were checked against this "
             "command, but their machine cannot be."});
      }
    }
  }

  Reply finished(const Sweep& sweep, const std::shared_ptr<Journal>& journal,
                 const std::optional<Output>& report) const {
    const auto rows = std::make_shared<const SweepRows>(sweep, *journal);
    Reply reply{.warnings = rows->warnings(),
                .stream = [rows, shown = sweep.shown_columns(), format = arguments.format](
                              const Sink& sink) { write_sweep(*rows, shown, format, sink); },
                .afterwards = [journal] { journal->remove_if_done(); }};
    if (is_one_of_several() && !rows->outline().objectives.empty()) {
      reply.warnings.emplace_back(
          "pareto marks this shard's own front. --merge marks the whole's.");
    }
    if (rows->left_out() > 0 && rows->simulated() > 0 && arguments.format != Format::Text) {
      reply.warnings.push_back(
          fmt::format("left out {} of {}; the columns left_out and reason say why.",
                      with_commas(rows->left_out()), counted(rows->size(), "point")));
    }
    // Another shard may have the splits that fit.
    if (rows->simulated() == 0 && rows->size() > (is_one_of_several() ? rows->left_out() : 0)) {
      reply.code = ExitCode::BadInput;
      reply.failures.emplace_back("no point can run, so there is no winner.");
    }
    if (journal->passing() > 0 && !journal_beside(arguments.output).empty()) {
      reply.warnings.push_back(fmt::format(
          "a worker died at {}. The journal is kept, so --resume repeats no other point.",
          counted(journal->passing(), "point")));
    }
    if (report && reply.may_write(*report)) {
      report->write(sweep_page(*rows));
    }
    return reply;
  }

  std::string workload_;
  SweepOptions options_;
  std::optional<Count> sample_;
  std::uint64_t seed_ = 0;
  bool resume_ = false;
  std::vector<std::string> merged_;
  SideFile report_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() {
  return std::make_unique<SweepCommand>();
}

}  // namespace tilesim
