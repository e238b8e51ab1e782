#include "client/replay/sacct_columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::replay {
namespace {

constexpr auto sacct_free_text = std::to_array<std::string_view>(
    {"jobname", "constraints", "comment", "admincomment", "systemcomment", "extra", "licenses", "submitline",
     "workdir", "stdin", "stdout", "stderr"});

char sacct_delimiter(std::string_view header) {
  const auto first = header.find_first_of("|,;\t");
  return first == std::string_view::npos ? '|' : header[first];
}

// sacct quotes nothing, but a spreadsheet does. A name that only starts with a quote is left alone.
std::size_t closing_quote(std::string_view text, char delimiter) {
  if (!text.starts_with('"')) return std::string_view::npos;
  auto quote = text.find('"', 1);
  while (quote != std::string_view::npos && text.substr(quote).starts_with(R"("")"))
    quote = text.find('"', quote + 2);
  const bool ends_field =
      quote != std::string_view::npos && (quote + 1 == text.size() || text[quote + 1] == delimiter);
  return ends_field ? quote : std::string_view::npos;
}

}  // namespace

SacctColumns::SacctColumns(std::string_view header) : delimiter_(sacct_delimiter(header)) {
  for (const auto field : fields_of(header)) {
    auto& name = names_.emplace_back(lower_case(field));
    std::erase_if(name, [](char letter) { return letter == ' ' || letter == '_'; });
    // Other delimiters occur in many more columns, such as a list of nodes.
    if (delimiter_ == '|' && std::ranges::count(sacct_free_text, name) > 0)
      free_text_.push_back(names_.size() - 1);
  }
}

bool SacctColumns::are_known() const {
  const auto is_wait = [](const std::string& name) { return name.find("wait") != std::string::npos; };
  return names_.size() > 1 && find({"JobID", "JobIDRaw", "JobName", "Elapsed", "NNodes"}) &&
         std::ranges::none_of(names_, is_wait);
}

std::vector<std::string_view> SacctColumns::fields_of(std::string_view line) const {
  std::vector<std::string_view> fields;
  for (;;) {
    const auto quote = closing_quote(line, delimiter_);
    const bool quoted = quote != std::string_view::npos;
    const auto end = line.find(delimiter_, quoted ? quote : 0);
    fields.push_back(trimmed(quoted ? line.substr(1, quote - 1) : line.substr(0, end)));
    if (end == std::string_view::npos) return fields;
    line.remove_prefix(end + 1);
  }
}

std::optional<SacctColumn> SacctColumns::find(std::initializer_list<std::string_view> names) const {
  for (const auto name : names) {
    const auto found = std::ranges::find(names_, lower_case(name));
    if (found != names_.end()) return SacctColumn{static_cast<std::size_t>(found - names_.begin()), name};
  }
  return std::nullopt;
}

SacctColumn SacctColumns::require(std::initializer_list<std::string_view> names) const {
  if (const auto column = find(names)) return *column;
  throw InputError(fmt::format("the header names no column {}; {}", fmt::join(names, " or "), sacct_remedy));
}

std::string_view SacctColumns::cell(std::span<const std::string_view> fields, SacctColumn column) const {
  if (fields.size() == names_.size()) return fields[column.index];
  if (fields.size() < names_.size() || free_text_.empty()) {
    throw InputError(fmt::format("the header has {} columns, and this line {}; {}", names_.size(),
                                 fields.size(), sacct_remedy));
  }
  // Some free text holds a '|', so count from the end of the line that has no free text in the way.
  if (column.index < free_text_.front()) return fields[column.index];
  if (column.index > free_text_.back()) return fields[column.index + fields.size() - names_.size()];
  throw InputError(fmt::format("a '|' in {} or {} hides which field is {}; {}", names_[free_text_.front()],
                               names_[free_text_.back()], column.name, sacct_remedy));
}

}  // namespace tutti::replay
