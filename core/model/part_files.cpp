#include "core/model/part_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "core/model/text.hpp"

namespace tutti {
namespace {

std::optional<std::string> find_path_error(const std::string& path) {
  if (path == "." || is_path_below(path)) return std::nullopt;
  return fmt::format("{} must lie below the part's folder, so it cannot begin with / or have ..",
                     excerpt(path));
}

std::optional<std::string> find_input_error(const Input& input) {
  constexpr std::size_t longest_url = 8192;
  constexpr std::int64_t beyond_any_disk = std::int64_t{1} << 52;
  if (input.from.size() > longest_url || std::min(input.bytes, input.files) < 0 ||
      std::max(input.bytes, input.files) > beyond_any_disk)
    return "an input's address or size is out of range";
  if (!input.digest.empty() && !is_digest(input.digest)) return "sha256 must be 64 hexadecimal digits";
  if (input.source == Input::Source::job && input.job <= JobId{}) return "job must be a job's id";
  if (input.source == Input::Source::job && input.path.empty()) return std::nullopt;
  if (input.source == Input::Source::url && (!is_url(input.from) || input.path == "."))
    return "an input by URL needs from: SCHEME://..., and a file's name in to";
  return find_path_error(input.path);
}

}  // namespace

std::string Input::label() const {
  if (source == Source::job)
    return fmt::format("the outputs of {}{} {}{}", from.empty() ? "" : "part " + from + " of ",
                       whole_array ? "array" : "job", format_as(job), whole_array ? "[]" : "");
  return path == "." ? "the submitted folder" : path;
}

std::size_t PartFiles::estimated_bytes() const {
  std::size_t bytes = 0;
  for (const Input& input : inputs)
    bytes += sizeof input + input.path.size() + input.from.size() + input.digest.size();
  for (const auto* patterns : {&outputs, &keep}) {
    for (const std::string& pattern : *patterns) bytes += sizeof(std::string) + pattern.size();
  }
  return bytes;
}

std::string PartRun::label() const { return fmt::format("{}.{}.{}", format_as(job), run, part); }
std::string PartRun::identity() const { return fmt::format("{}@{}", label(), user); }

std::optional<PartRun> PartRun::from_identity(std::string_view identity) {
  const std::size_t at = identity.find('@');
  const auto pieces = split(identity.substr(0, at), '.');
  if (at == std::string_view::npos || pieces.size() < 3) return std::nullopt;
  const auto job = parse_digits(pieces[0]);
  const auto run = parse_digits(pieces[1]);
  if (!job || !run || *run > INT_MAX) return std::nullopt;
  return PartRun{JobId{*job}, static_cast<int>(*run),
                 std::string(identity.substr(0, at).substr(pieces[0].size() + pieces[1].size() + 2)),
                 std::string(identity.substr(at + 1))};
}

std::string normal_path(const std::string& path) {
  const auto normal = std::filesystem::path(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool is_path_below(std::string_view path) {
  return !path.empty() && path.size() < PATH_MAX && path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(
             split(path, '/'),
             [](std::string_view piece) { return piece.empty() || piece == "." || piece == ".."; });
}

bool is_digest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_url(std::string_view text) {
  const std::string scheme = lower_case(text.substr(0, text.find("://")));
  return scheme.size() < text.size() && !scheme.empty() && scheme[0] >= 'a' && scheme[0] <= 'z' &&
         scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-._") == std::string::npos &&
         text.find('\0') == std::string_view::npos;
}

std::optional<std::pair<std::string, std::string>> find_files_error(const PartFiles& files) {
  const auto check = [](const char* key, const auto& entries,
                        auto find_error) -> std::optional<std::pair<std::string, std::string>> {
    if (entries.size() > most_file_entries)
      return {
          {key, fmt::format("{} has at most {} entries; name folders or patterns", key, most_file_entries)}};
    for (const auto& entry : entries) {
      if (const auto error = find_error(entry)) return {{key, fmt::format("{}: {}", key, *error)}};
    }
    return std::nullopt;
  };
  if (auto error = check("inputs", files.inputs, find_input_error)) return error;
  if (auto error = check("outputs", files.outputs, find_path_error)) return error;
  return check("keep", files.keep, find_path_error);
}

std::string bytes_text(std::int64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 || amount >= 100 ? 0 : 1, units[unit]);
}

}  // namespace tutti
