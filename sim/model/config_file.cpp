#include "sim/model/config_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "sim/base/bundled.hpp"
#include "sim/base/errors.hpp"
#include "sim/base/files.hpp"
#include "sim/base/text.hpp"
#include "sim/base/values.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view kFolder = "workloads/models";
constexpr std::string_view kConfigName = "config.json";
constexpr std::array kTellingKeys{"model_type", "architectures", "vocab_size"};
constexpr Bytes kLargestFile{Count{16} << 20};
constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kLongestPath = 256;

// Python writes these, and JSON has no such numbers. No key that matters here can hold one.
std::string without_non_finite(std::string text) {
  for (const char* number : {"-Infinity", "Infinity", "NaN"}) {
    text = boost::replace_all_copy(text, number, kNull);
  }
  return text;
}

// Follows the parser's events. A list becomes a flat JSON list of the plain values in it. A list of
// objects becomes such a list for each of their keys.
class Flattener final : public json::json_sax_t {
 public:
  Flattener(const std::string& text, const std::string& file)
      : stream_(without_non_finite(text)), settings_{.values = {}, .origin = file} {}

  // Throws InputError, and keeps the values before the fault.
  void read() { json::sax_parse(stream_, this, json::input_format_t::json, true, true); }
  Settings& settings() { return settings_; }

  bool null() override { return take(std::string(kNull)); }
  bool boolean(bool value) override { return take(print(value)); }
  bool number_integer(number_integer_t value) override { return take(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return take(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return take(text); }
  bool string(string_t& value) override { return take(lists_ > 0 ? json(value).dump() : value); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool key(string_t& name) override {
    path_ = prefixes_.back() + name.substr(0, kLongestPath);
    if (lists_ == 0) {
      key_origin_ = origin();
      empty_object_ = false;
    }
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    check_depth();
    prefixes_.push_back(prefixes_.empty() ? "" : path_.substr(0, kLongestPath) + ".");
    empty_object_ = lists_ == 0 && prefixes_.size() > 1;
    return true;
  }

  bool end_object() override {
    // The next object of a list has the same path.
    path_ = prefixes_.back().substr(0, prefixes_.back().size() - 1);
    prefixes_.pop_back();
    return !std::exchange(empty_object_, false) || take("{}");
  }

  bool start_array(std::size_t /*size*/) override {
    check_depth();
    if (lists_++ == 0) {
      items_ = {{path_, {}}};
    }
    return true;
  }

  bool end_array() override {
    if (--lists_ == 0) {
      for (const auto& [path, items] : items_) {
        path_ = path;
        take("[" + joined(items) + "]");
      }
    }
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    const std::string_view what = error.what();
    fail("not valid JSON: " + printable(what.substr(what.find(": ") + 2, kLongestPath)) + ".");
  }

 private:
  void check_depth() {
    if (prefixes_.size() + lists_ == kMaxDepth) {
      fail(fmt::format("values nest deeper than the limit of {}.", kMaxDepth));
    }
  }

  bool take(const std::string& text) {
    if (prefixes_.empty()) {
      fail("the file must hold one JSON object, as a model's config.json does.");
    }
    if (lists_ > 0) {
      items_[path_].push_back(text);
    } else if (settings_.values.emplace(path_, Setting{text, key_origin_}).first->second.text !=
               text) {
      fail(fmt::format("the key '{}' is repeated. Keep one.", printable(path_)));
    }
    return true;
  }

  std::string origin() {
    const std::string_view text = stream_.view();
    const auto read = std::min<std::size_t>(
        static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in)),
        text.size());
    for (; counted_ + 1 < read; ++counted_) {
      line_ += text[counted_] == '\n' ? 1 : 0;
    }
    return fmt::format("{}:{}", settings_.origin, line_);
  }

  [[noreturn]] void fail(const std::string& problem) {
    throw InputError(fmt::format("{}: {}", origin(), problem));
  }

  std::istringstream stream_;
  Settings settings_;
  // Of each open object.
  std::vector<std::string> prefixes_;
  std::string path_;
  std::string key_origin_;
  bool empty_object_ = false;
  std::size_t lists_ = 0;
  // Of the open list, by their paths.
  std::map<std::string, std::vector<std::string>> items_;
  std::size_t counted_ = 0;
  Count line_ = 1;
};

Settings parse_file(const fs::path& path) {
  return parse_config(read_text_file(path.string(), kLargestFile), path.string());
}

// ModelOpt, AutoGPTQ and AutoAWQ may describe their work only in a file of their own. Beside
// NAME_config.json, its name starts with NAME_ too.
void add_quantisation_files(const fs::path& config, Settings& settings) {
  constexpr std::string_view kModelOptSection = "quantization.";
  std::string stem = config.string();
  if (!stem.ends_with(kConfigName)) {
    return;
  }
  stem.resize(stem.size() - kConfigName.size());
  for (const char* name : {"hf_quant_config.json", "quantize_config.json", "quant_config.json"}) {
    if (std::error_code ignored; !fs::exists(stem + name, ignored)) {
      continue;
    }
    for (const auto& [key, setting] : parse_file(stem + name).values) {
      const std::size_t start = key.starts_with(kModelOptSection) ? kModelOptSection.size() : 0;
      settings.values.emplace("quantization_config." + key.substr(start), setting);
    }
  }
}

const BundledFile* find_bundled(const std::string& name) {
  const auto files = bundled_files();
  const auto found = std::ranges::find(files, fmt::format("{}/{}.json", kFolder, lower_case(name)),
                                       &BundledFile::path);
  return found == files.end() ? nullptr : &*found;
}

}  // namespace

std::vector<std::string> bundled_models() {
  std::vector<std::string> names;
  for (const BundledFile& file : bundled_files()) {
    const fs::path path(file.path);
    if (path.parent_path() == kFolder && path.extension() == ".json") {
      names.push_back(path.stem().string());
    }
  }
  return names;
}

bool names_a_model(const std::string& name_or_path) {
  std::error_code ignored;
  if (find_bundled(name_or_path) != nullptr ||
      fs::exists(fs::path(name_or_path) / kConfigName, ignored)) {
    return true;
  }
  if (!lower_case(name_or_path).ends_with(".json") || !fs::is_regular_file(name_or_path, ignored)) {
    return false;
  }
  // A workload or a topology may be written as JSON too.
  Flattener file(read_text_file(name_or_path, kLargestFile), name_or_path);
  bool broken = false;
  try {
    file.read();
  } catch (const InputError&) {
    // Whoever reads the file next names the fault.
    broken = true;
  }
  const auto tells = [](const auto& entry) {
    return std::ranges::count(kTellingKeys, entry.first.substr(entry.first.rfind('.') + 1)) > 0;
  };
  return std::ranges::any_of(file.settings().values, tells) ||
         (broken && name_or_path.ends_with(kConfigName));
}

Settings parse_config(const std::string& text, const std::string& file) {
  Flattener flattener(text, file);
  flattener.read();
  return std::move(flattener.settings());
}

std::vector<std::string> config_items(const std::string& text) {
  const json list = json::parse(text, nullptr, false);
  if (!list.is_array() || std::ranges::any_of(list, &json::is_structured)) {
    return split(text, "[],;");
  }
  std::vector<std::string> items;
  for (const json& item : list) {
    items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  }
  return items;
}

ConfigFile read_config(const std::string& name_or_path) {
  if (const BundledFile* file = find_bundled(name_or_path)) {
    const std::string name = lower_case(name_or_path);
    return {name, parse_config(std::string(file->text), fmt::format("<{}>", name))};
  }
  std::error_code ignored;
  fs::path path(name_or_path);
  if (!fs::exists(path, ignored)) {
    throw InputError(fmt::format(
        "there is no model '{}', bundled or as a file. Give a config.json, or one of: {}.",
        printable(name_or_path), joined(bundled_models())));
  }
  if (fs::is_directory(path, ignored)) {
    path /= kConfigName;
  }
  const fs::path folder = path.lexically_normal().parent_path().filename();
  const bool named_by_folder = path.filename() == kConfigName && !folder.empty() && folder != "..";
  ConfigFile file{(named_by_folder ? folder : path.stem()).string(), parse_file(path)};
  add_quantisation_files(path, file.settings);
  return file;
}

}  // namespace tilesim
