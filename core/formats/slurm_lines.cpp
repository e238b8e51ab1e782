#include "core/formats/slurm_lines.hpp"

#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <span>
#include <vector>

#include "core/formats/file.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::string_view slurm_space = " \t";

// Removes one line from the text, and returns the line without its comment. `\#` does not start a comment.
std::string take_slurm_line(std::string_view& text) {
  const auto end = std::min(text.find_first_of("\r\n"), text.size());
  const auto line = text.substr(0, end);
  text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  std::string kept;
  for (const char letter : line) {
    if (letter == '#' && !kept.ends_with('\\')) break;
    if (letter == '#') kept.pop_back();
    kept += letter;
  }
  kept.erase(kept.find_last_not_of(slurm_space) + 1);
  return kept;
}

std::vector<std::filesystem::path> files_matching(const std::filesystem::path& pattern) {
  if (pattern.filename().string().find('*') == std::string::npos) return {pattern};
  std::vector<std::filesystem::path> paths;
  glob_t found{};
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

class SlurmLineReader {
 public:
  SlurmLineReader(const IncludeReader& read_include, const SlurmLineVisitor& visit)
      : read_include_(read_include), visit_(visit) {}

  void read(std::string_view text, const std::filesystem::path& path, int depth) {
    bytes_ += text.size();
    if (bytes_ > 16 * mebibyte) {
      throw InputError(
          fmt::format("{}: a slurm.conf and its included files may have 16 MiB at most", path.string()));
    }
    for (int number = 1; !text.empty(); ++number) {
      const int first_number = number;
      auto joined = take_slurm_line(text);
      for (; joined.ends_with('\\'); ++number) {
        joined.pop_back();
        joined += take_slurm_line(text);
      }
      const auto line = trimmed(joined);
      if (line.empty()) continue;
      const auto place = fmt::format("{}:{}", path.string(), first_number);
      const auto key = lower_case(line.substr(0, line.find_first_of("= \t")));
      const auto rest = trimmed(line.substr(key.size()));
      if (key == "include") {
        include(path.parent_path() / with_cluster_name(rest), place, depth);
        continue;
      }
      if (key == "clustername" && rest.starts_with('=')) cluster_name_ = lower_case(trimmed(rest.substr(1)));
      at_place(place, [&] { visit_(key, line, place); });
    }
  }

 private:
  [[nodiscard]] std::string with_cluster_name(std::string_view written) const {
    std::string name(written);
    std::erase(name, '"');
    if (const auto at = name.find("%c"); at != std::string::npos) name.replace(at, 2, cluster_name_);
    return name;
  }

  void include(const std::filesystem::path& pattern, const std::string& place, int depth) {
    constexpr int max_depth = 16;
    constexpr int max_files = 10'000;
    for (const auto& path : files_matching(pattern)) {
      if (depth == max_depth || ++files_ > max_files) {
        throw InputError(fmt::format("{}: Include goes over {} deep or {} files; does a file include itself?",
                                     place, max_depth, max_files));
      }
      read(at_place(place + ": Include", [&] { return read_include_(path); }), path, depth + 1);
    }
  }

  const IncludeReader& read_include_;
  const SlurmLineVisitor& visit_;
  std::string cluster_name_;
  std::size_t bytes_ = 0;
  int files_ = 0;
};

// Whether the text starts with the next Key=, which means that the value before it was empty.
bool starts_with_setting(std::string_view text) {
  return text.substr(0, text.find_first_of(" \t\"")).find('=') != std::string_view::npos;
}

}  // namespace

SlurmSettings parse_slurm_settings(std::string_view line) {
  constexpr std::size_t max_settings = 256;
  SlurmSettings settings;
  while (!(line = trimmed(line)).empty()) {
    const auto key = line.substr(0, line.find_first_of("= \t"));
    line = trimmed(line.substr(key.size()));
    if (!line.starts_with('=')) {
      throw InputError(
          fmt::format("{} is not Key=Value; put a value with spaces in double quotes", excerpt(key)));
    }
    line.remove_prefix(1);
    if (!starts_with_setting(trimmed(line))) line = trimmed(line);

    const bool quoted = line.starts_with('"');
    const auto end = quoted ? line.find('"', 1) : std::min(line.find_first_of(slurm_space), line.size());
    if (end == std::string_view::npos)
      throw InputError(fmt::format("the quote after {} is never closed", excerpt(key)));
    settings[lower_case(key)] = quoted ? line.substr(1, end - 1) : line.substr(0, end);
    line.remove_prefix(quoted ? end + 1 : end);
    if (settings.size() > max_settings)
      throw InputError(fmt::format("a line may have {} keys at most", max_settings));
  }
  return settings;
}

void each_slurm_line(std::string_view text, const std::filesystem::path& path,
                     const IncludeReader& read_include, const SlurmLineVisitor& visit) {
  SlurmLineReader(read_include, visit).read(text, path, 0);
}

}  // namespace tutti
