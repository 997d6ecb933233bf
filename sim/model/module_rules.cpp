#include "sim/model/module_rules.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/regex.hpp>
#include <stdexcept>

#include "sim/base/text.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kRegexMark = "re:";
constexpr std::size_t kLongestPattern = 2000;

// `[0-9]` stands for every expert, and w1 to w3 are their matrices.
bool has_expert_number(std::string entry) {
  entry.erase(0, std::min(entry.find("expert"), entry.size()));
  for (const char* other : {"[0-9]", "w1", "w2", "w3"}) {
    boost::erase_all(entry, other);
  }
  return entry.find_first_of("0123456789?") != std::string::npos;
}

// As Python's re.match, which needs only the start of a name to match.
std::function<bool(const std::string&)> regex_matcher(const std::string& pattern) {
  return [regex = boost::regex(pattern)](const std::string& name) {
    return boost::regex_search(name, regex, boost::match_continuous);
  };
}

}  // namespace

void ModuleRules::add(const std::string& entry, const WeightFormat& format) {
  if (entry.size() > kLongestPattern) {
    throw std::runtime_error(fmt::format("The limit is {} characters", kLongestPattern));
  }
  numbers_experts_ = numbers_experts_ || has_expert_number(entry);
  const bool marked = entry.starts_with(kRegexMark);
  // transformers takes any entry for a regular expression. Only these signs show that one is meant.
  if (marked || entry.starts_with(".*") || entry.find_first_of("\\(|^$+") != std::string::npos) {
    patterns_.push_back({regex_matcher(entry.substr(marked ? kRegexMark.size() : 0)), format});
    cost_ += 1 + std::ssize(entry) / 8;
  } else if (entry.find_first_of("*?[") != std::string::npos) {
    const auto add_glob = [&](const std::string& glob) {
      patterns_.push_back(
          {[glob](const std::string& name) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; },
           format});
      ++cost_;
    };
    add_glob(entry);
    if (match_ == Match::Part && !entry.ends_with('*')) {
      add_glob(entry + ".*");
    }
  } else {
    const std::string name = joined(split(entry, "."), ".");
    names_[name] = format;
    lengths_.insert(name.size());
  }
}

const WeightFormat* ModuleRules::find_name(std::string_view name) const {
  // Where each part starts, and where one more would.
  std::vector<std::size_t> starts{0};
  for (std::size_t at = 0; at <= name.size(); ++at) {
    if (at == name.size() || (match_ == Match::Part && name[at] == '.')) {
      starts.push_back(at + 1);
    }
  }
  for (std::size_t parts = starts.size() - 1; parts > 0; --parts) {
    for (std::size_t first = 0; first + parts < starts.size(); ++first) {
      const std::string_view run =
          name.substr(starts[first], starts[first + parts] - starts[first] - 1);
      const auto found =
          lengths_.contains(run.size()) ? names_.find(std::string(run)) : names_.end();
      if (found != names_.end()) {
        return &found->second;
      }
    }
  }
  return nullptr;
}

const WeightFormat* ModuleRules::find(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (const WeightFormat* format = find_name(name)) {
      return format;
    }
  }
  const auto found = std::ranges::find_if(patterns_, [&](const Pattern& pattern) {
    return std::ranges::any_of(names, std::cref(pattern.matches));
  });
  return found == patterns_.end() ? nullptr : &found->format;
}

}  // namespace tilesim
