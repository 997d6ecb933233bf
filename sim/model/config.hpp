#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sim/base/parameters.hpp"

namespace tilesim {

// A language model's keys: the user's changes, then the file's own or those of its `text_config`,
// then its family's defaults. Families spell one thing in several ways, so `names` lists spellings
// between spaces. A null hides the default of its key. Every method throws InputError for a bad
// value.
class Config {
 public:
  // Throws InputError for a family or a kind of layer that is not known.
  Config(const Settings& file, const std::vector<Override>& overrides);

  const std::string& family() const { return family_; }
  const std::string& origin() const { return file_.origin; }
  // Whether the file also describes an encoder of images or sound.
  bool is_multimodal() const { return multimodal_; }

  bool has(std::string_view names) const { return find(names) != nullptr; }
  bool is_changed(const std::string& key) const { return changes_.values.contains(key); }

  template <class Value>
  std::optional<Value> get(std::string_view names, Range range = {}) const {
    std::optional<Value> value;
    if (const Entry* entry = find(names)) {
      Parameters keys;
      keys.optional(entry->first, value, "", range);
      keys.read_one(entry->first, entry->second);
    }
    return value;
  }

  Count need(std::string_view names, Range range) const;
  // `need` does this for the sizes that it returns.
  void note_if_default(std::string_view names) const;
  bool flag(std::string_view names) const { return get<bool>(names).value_or(false); }
  // A family's `true` or `false`, or the key of the config that it names to decide.
  bool switched_on(std::string_view family_key) const;
  // The plain values of a list, however it nests.
  std::vector<std::string> items(std::string_view names) const;
  // The paths that start with `prefix` and have a value, without the prefix.
  std::set<std::string> keys_under(const std::string& prefix) const;

  [[noreturn]] void fail(std::string_view names, const std::string& problem) const;
  // A `--set` of a key that nothing asked for would otherwise change nothing, in silence.
  void check_overrides_were_read() const;
  // What was assumed of the keys that have been read.
  std::vector<std::string> notes() const;

 private:
  using Entry = decltype(Settings::values)::value_type;

  // Null if none has a value.
  const Entry* find(std::string_view names) const;
  std::array<const Settings*, 3> by_priority() const { return {&changes_, &file_, &defaults_}; }
  void read_language_model(const Settings& file);
  void refuse_foreign_layers() const;
  void find_family();
  void inherit_defaults();
  void apply(const std::vector<Override>& overrides);

  Settings changes_;
  Settings file_;
  Settings defaults_;
  std::string family_;
  bool multimodal_ = false;
  // The file named no family, and so has the keys of Llama.
  bool unnamed_ = false;
  std::vector<std::string> ignored_;
  mutable std::set<std::string> asked_for_;
  mutable std::set<std::string> defaulted_;
};

// Every `model_type` that can run.
std::vector<std::string> known_families();

}  // namespace tilesim
