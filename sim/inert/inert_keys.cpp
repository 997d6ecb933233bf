#include "sim/inert/inert_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "sim/base/scale_sim_config.hpp"
#include "sim/explore/cases.hpp"
#include "sim/inert/inert_machine_keys.hpp"
#include "sim/inert/kernel_trials.hpp"
#include "sim/inert/spread.hpp"
#include "sim/inference/model_kernels.hpp"
#include "sim/model/pass.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/workload_parameters.hpp"

namespace tilesim {
namespace {

constexpr Count kMostCheckedCases = 100;
constexpr std::size_t kMostPurposesShown = 3;
constexpr std::string_view kSameKernel = " builds the same kernel with any other value";
constexpr std::string_view kParameterPrefix = "parameters.";

bool is_users(const Setting& setting) {
  return !setting.origin.starts_with('<') && setting.source != "steps";
}

bool is_override(const Setting& setting) {
  return setting.source == "--set";
}

std::string file_of(const Setting& setting) {
  return setting.origin.substr(0, setting.origin.rfind(':'));
}

// Whether the value changes a machine for the sake of a run, rather than describing it.
bool is_experiment(const Setting& setting, const Settings& machine) {
  const auto is_of_base = [&](const auto& entry) {
    const Setting& other = entry.second;
    return !is_users(other) || (file_of(setting) == machine.origin && !is_override(other) &&
                                file_of(other) != machine.origin);
  };
  return is_override(setting) ||
         (setting.source.empty() && std::ranges::any_of(machine.values, is_of_base));
}

// Whether a tensor or a step names the parameter, itself or through other parameters.
bool is_parameter_used(const Settings& workload, const std::string& path) {
  std::set<std::string> used;
  const std::function<void(const Setting&)> note_names = [&](const Setting& setting) {
    std::string text = setting.text;
    std::ranges::replace_if(
        text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, ' ');
    for (const std::string& word : split(text, " ")) {
      const auto named = workload.values.find(std::string(kParameterPrefix) + word);
      if (named != workload.values.end() && used.insert(named->first).second) {
        note_names(named->second);
      }
    }
  };
  for (const auto& [key, setting] : workload.values) {
    if (key.find('.') != std::string::npos && !key.starts_with(kParameterPrefix)) {
      note_names(setting);
    }
  }
  return used.contains(path);
}

// A bundled file, if the user's holds most of the values that are written in it.
Settings copied_file(FileKind kind, const Settings& file) {
  Settings original;
  Count most_shared = 0;
  for (const std::string& name : bundled_names(kind)) {
    Settings bundled = load_settings(kind, name);
    Count own = 0;
    Count shared = 0;
    for (const auto& [path, setting] : bundled.values) {
      const auto copy = file.values.find(path);
      if (path != "name" && path != "description" && file_of(setting) == bundled.origin) {
        ++own;
        shared +=
            static_cast<Count>(copy != file.values.end() && is_users(copy->second) &&
                               !is_override(copy->second) && copy->second.text == setting.text);
      }
    }
    if (2 * shared > own && shared > most_shared) {
      most_shared = shared;
      original = std::move(bundled);
    }
  }
  return original;
}

// What a key is for, which often says when it acts. Empty where the reason says that.
std::string_view purpose_of(const InertKey& key) {
  Workload workload;
  Style style;
  const Parameters keys =
      key.kind == FileKind::Style ? parameters_of(style) : parameters_of(workload);
  const Parameter* parameter = keys.find(key.path);
  return key.reason.ends_with(kSameKernel) && parameter != nullptr ? parameter->meaning : "";
}

void add_once(std::vector<std::string>& words, const std::string& word) {
  if (std::ranges::count(words, word) == 0) {
    words.push_back(word);
  }
}

}  // namespace

// Judges the keys of one case, which it lowers only if one of them needs that.
class InertKeys::CaseJudge {
 public:
  CaseJudge(InertKeys& keys, const Topology& topology, const Workload& workload, bool in_model)
      : keys_(keys), topology_(topology), workload_(workload), in_model_(in_model) {}

  void judge_all() {
    try {
      judge_machine();
      if (!in_model_) {
        judge_workload();
      }
      judge_styles();
      keys_.has_case_ = true;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the command reports it.
    }
  }

 private:
  KernelTrials& trials() {
    return trials_ ? *trials_ : trials_.emplace(topology_, workload_, keys_.styles_);
  }

  void judge_machine() {
    const Settings& file = topology_.machine.settings;
    const std::vector<InertRule> of_machine = rules_of_machine(topology_.machine);
    std::vector<InertRule> of_run;
    for (const auto& entry : file.values) {
      keys_.judge(FileKind::Topology, file, entry.first, entry.second, [&] {
        std::string reason = reason_for(of_machine, entry.first);
        if (!reason.empty() || !is_experiment(entry.second, file)) {
          return reason;
        }
        if (of_run.empty()) {
          of_run = rules_of_run(topology_, workload_, trials().kernels(), in_model_);
        }
        reason = reason_for(of_run, entry.first);
        if (reason.empty() || !takes_area(entry.first)) {
          return reason;
        }
        // In a file it describes the machine, whose area it is part of.
        return is_override(entry.second) ? reason + kOnlyCosts : "";
      });
    }
  }

  void judge_workload() {
    const Settings& file = workload_.settings;
    for (const auto& entry : file.values) {
      if (!is_filler(entry.first, entry.second)) {
        keys_.judge(FileKind::Workload, file, entry.first, entry.second,
                    [&] { return reason_of_workload_key(entry.first); });
      }
    }
  }

  // What asks for nothing: a usual state, no spills, or a table's 0 or 1 in the column of
  // another operation.
  bool is_filler(const std::string& path, const Setting& setting) const {
    const bool is_usual = (path == "cache" && workload_.cache == CacheState::Cold) ||
                          (path == "duty" && workload_.duty == Duty::Burst) ||
                          (path == "spills" && workload_.spills == 0);
    return (is_usual && !is_override(setting)) ||
           (setting.origin == workload_.settings.origin && !applies_to(*workload_.op, path));
  }

  std::string reason_of_workload_key(const std::string& path) {
    const Machine& machine = topology_.machine;
    if (path.starts_with(kParameterPrefix)) {
      return is_parameter_used(workload_.settings, path) ? "" : "no tensor or step uses that name";
    }
    if (!applies_to(*workload_.op, path)) {
      return fmt::format("op: {} has no such key", workload_.op_name());
    }
    if (path.ends_with("dtype") && workload_.op->lowerings.front().is_given) {
      return "a tile program has its own types";
    }
    if (path == "cache") {
      return machine.has_cache() ? "" : "the machine has no cache (cache.capacity is 0 B)";
    }
    if (path == "duty") {
      const bool is_capped = machine.power.limit && !workload_.clock_mhz;
      return is_capped || machine.has_cache() ? ""
                                              : "no cap lowers the clock, and there is no cache";
    }
    const bool is_tiling_key = std::ranges::count(tiling_keys(*workload_.op), path) > 0;
    const bool is_tried =
        is_tiling_key || std::ranges::count(mapping_keys(*workload_.op), path) > 0;
    if (!is_tried || trials().workload_key_acts(path)) {
      return "";
    }
    // `predict` writes the style's defaults into a table's cells.
    const bool is_cell = workload_.settings.origin_of(path) == workload_.settings.origin;
    return is_cell && is_tiling_key && trials().is_default(path) ? "" : same_kernels();
  }

  // Each style that is asked for, and its fallbacks down to the one that is used.
  void judge_styles() {
    StyleLibrary& styles = keys_.styles_;
    for (const Style* asked : requested_styles(topology_, workload_, styles)) {
      for (const Style* style : styles_passed(topology_.machine, workload_, *asked, styles)) {
        judge_style(*style);
      }
    }
  }

  void judge_style(const Style& style) {
    for (const auto& [written, setting] : style.settings.values) {
      const bool of_candidate = written.starts_with("candidates.");
      const std::string path = of_candidate ? written.substr(written.rfind('.') + 1) : written;
      // A workload's tiling is meant to override the candidates, and `tune` has more of them.
      const bool is_exempt =
          of_candidate ? path == "tune_only" || workload_.settings.values.contains(path) ||
                             style.settings.values.contains(
                                 written.substr(0, written.size() - path.size()) + "tune_only")
                       : path == "validated_dtypes" || path == "lowering";
      if (!is_exempt) {
        keys_.judge(FileKind::Style, style.settings, written, setting,
                    [&] { return reason_of_style_key(style, path, of_candidate); });
      }
    }
  }

  std::string reason_of_style_key(const Style& style, const std::string& path, bool of_candidate) {
    Style blank(*style.lowering);
    Tiling open = style.open_tiling();
    if ((of_candidate ? parameters_of(open) : own_parameters_of(blank)).find(path) == nullptr) {
      return fmt::format("lowering: {} has no such key", style.lowering->name);
    }
    const std::optional<std::string> unsuited = mismatch(topology_.machine, workload_, style);
    // A limit that the kernels meet has been checked, though lifting it changes nothing.
    const bool is_checked = path.starts_with("limits.");
    if (is_checked && !unsuited) {
      return "";
    }
    if (of_candidate ? trials().candidate_key_acts(style, path)
                     : trials().style_key_acts(style, path)) {
      return "";
    }
    return unsuited ? fmt::format("{} Its fallback runs instead", *unsuited) : same_kernels();
  }

  std::string same_kernels() {
    return trials().kernels().front().style->name + std::string(kSameKernel);
  }

  InertKeys& keys_;
  const Topology& topology_;
  const Workload& workload_;
  bool in_model_;
  std::optional<KernelTrials> trials_;
};

void InertKeys::judge(FileKind kind, const Settings& file, const std::string& path,
                      const Setting& setting, const std::function<std::string()>& reason) {
  if (!is_users(setting)) {
    return;
  }
  if (const std::optional<std::string> key = unused_config_key(path, setting)) {
    verdicts_[{kind, "", path}] = {kind, *key, setting.origin, setting.source};
    return;
  }
  // A key of the candidates is judged in all of them at once.
  const std::string name =
      path.starts_with("candidates.") ? "candidates" + path.substr(path.rfind('.')) : path;
  const std::tuple key{kind, kind == FileKind::Style ? file_of(setting) : "", name};
  const auto known = verdicts_.find(key);
  if (known != verdicts_.end() && known->second.reason.empty()) {
    return;
  }
  std::string why = reason();
  if (known != verdicts_.end() && !why.empty()) {
    return;
  }
  if (!why.empty() && !is_override(setting) && setting.origin != file.origin) {
    const Settings& original = original_of(kind, file);
    if (const auto same = original.values.find(path);
        same != original.values.end() && same->second.text == setting.text) {
      why.clear();
    }
  }
  // Each point of a sweep has its own value.
  const std::size_t end =
      setting.origin.starts_with("--vary") ? setting.origin.find('=') : std::string::npos;
  verdicts_[key] = {kind, name, setting.origin.substr(0, end), std::move(why)};
}

const Settings& InertKeys::original_of(FileKind kind, const Settings& file) {
  const auto [entry, is_new] = originals_.try_emplace(file.origin);
  if (is_new) {
    entry->second = copied_file(kind, file);
  }
  return entry->second;
}

void InertKeys::add(const Topology& topology, const Workload& workload) {
  CaseJudge(*this, topology, workload, false).judge_all();
}

void InertKeys::add(const Topology& topology, const Model& model) {
  const Inference& inference = model.inference;
  for (const Pass& pass : plan_passes(model, topology.machine)) {
    for (const Stage& stage : pass.stages) {
      for (const ModelStep& step : stage.steps) {
        Workload workload = make_workload(with_kernel(topology, inference, step.keys, styles_));
        workload.clock_mhz = inference.clock_mhz;
        workload.duty = inference.duty.value_or(Duty::Burst);
        CaseJudge(*this, topology, workload, true).judge_all();
      }
    }
  }
}

void InertKeys::add_probes(const Topology& topology) {
  const Settings& file = topology.machine.settings;
  const std::vector<InertRule> rules = rules_of_machine(topology.machine);
  for (const auto& entry : file.values) {
    judge(FileKind::Topology, file, entry.first, entry.second, [&] {
      const std::string reason = reason_for(rules, entry.first);
      return reason.empty() && is_experiment(entry.second, file)
                 ? reason_for(rules_of_probes(), entry.first)
                 : reason;
    });
  }
}

void InertKeys::add_cases(Count count, const std::function<void(Count)>& add_case,
                          std::optional<Count> total) {
  cases_ += count;
  const Count share =
      ceil_div(kMostCheckedCases * count, std::max<Count>(total.value_or(count), 1));
  for (const Count index : spread_over(count, share)) {
    ++checked_;
    try {
      add_case(index);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the command reports it.
    }
  }
}

void InertKeys::add_rows(const Table& table, const Topology& topology,
                         const std::vector<Override>& overrides, std::optional<Count> total) {
  const auto add_row = [&](Count index) {
    add(topology, workload_of({&table, &table.rows[static_cast<std::size_t>(index)]}, overrides));
  };
  add_cases(std::ssize(table.rows), add_row, total);
}

std::vector<InertKey> InertKeys::found() const {
  std::vector<InertKey> keys;
  for (const auto& [key, verdict] : verdicts_) {
    if (!verdict.reason.empty()) {
      keys.push_back(verdict);
    }
  }
  return keys;
}

std::vector<std::string> InertKeys::warnings() const {
  const std::vector<InertKey> keys = found();
  std::vector<std::string> reasons;
  for (const InertKey& key : keys) {
    add_once(reasons, key.reason);
  }
  std::string scope = cases_ > 1 ? " in any case" : "";
  if (checked_ < cases_) {
    scope = fmt::format(" in any of the {} cases checked, of {}", checked_, with_commas(cases_));
  }
  std::vector<std::string> warnings;
  for (const std::string& reason : reasons) {
    std::vector<std::string> origins;
    std::vector<std::string> paths;
    std::string purposes;
    for (const InertKey& key : keys) {
      if (key.reason == reason) {
        add_once(origins, key.origin);
        add_once(paths, key.path);
        if (const std::string_view purpose = purpose_of(key); !purpose.empty()) {
          purposes += fmt::format(" ({}: {}.)", key.path, purpose);
        }
      }
    }
    warnings.push_back(
        printable(fmt::format("{}: {} cannot act{}: {}.{}", joined(origins), joined(paths), scope,
                              reason, paths.size() <= kMostPurposesShown ? purposes : "")));
  }
  return warnings;
}

}  // namespace tilesim
