// Reads the options on a line of directives from a table that says what to do with each.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

// Is given an option whose `key` is its name as typed, and whose `text` is its value.
using OptionAction = std::function<void(const Value&)>;

struct DirectiveOption {
  // As in "-N --nodes=". A last '=' marks an option that needs a value, and '?' one that may have one.
  std::string_view spellings;
  OptionAction action;
};

// Acts on each option in turn. Long names cannot be abbreviated. Throws InputError.
void read_directive_options(std::span<const Value> words, std::span<const DirectiveOption> known);

// A setting within an option's value, such as "ncpus=4", as an option of its own at the same place.
Value setting_in(const Value& option, std::string_view setting);

[[noreturn]] void refuse_option(const Value& option, std::string_view remedy);

OptionAction refusing(std::string_view remedy);
OptionAction storing(std::string& text);
OptionAction keeping(std::optional<Value>& last);
OptionAction counting(std::int64_t& count, std::int64_t least = 1);
inline void without_effect(const Value& /*option*/) {}

// Says what Tutti does differently for an option, once however often the script repeats it.
class OptionNotes {
 public:
  explicit OptionNotes(std::vector<std::string>& notes) : notes_(notes) {}

  void add(const Value& option, std::string_view difference);
  OptionAction adding(std::string_view difference);

 private:
  std::vector<std::string>& notes_;
  std::set<std::string> said_;
};

}  // namespace tutti
