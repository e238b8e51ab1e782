#include "core/files/selection.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/model/text.hpp"
#include "core/process/files.hpp"

namespace tutti::files {
namespace {

namespace fs = std::filesystem;

std::string path_in(const std::string& folder, std::string_view name) {
  return folder.empty() ? std::string(name) : fmt::format("{}/{}", folder, name);
}

}  // namespace

Selection::Selection(const fs::path& root) : root_(fs::canonical(root)) {}

bool Selection::add(const std::string& pattern) {
  if (pattern != ".") return expand("", split(pattern, '/'));
  add_contents("", nullptr);
  return true;
}

void Selection::add_unless_ignored() {
  IgnoreRules rules;
  rules.add("", ".git");
  add_contents("", &rules);
}

bool Selection::expand(const std::string& folder, std::span<const std::string_view> pieces) {
  const std::string_view piece = pieces.front();
  const bool any_depth = piece == "**" && pieces.size() > 1;
  bool found = any_depth && expand(folder, pieces.subspan(1));
  const bool is_literal = piece.find_first_of("*?[\\") == std::string_view::npos;
  for (const std::string& name : is_literal ? std::vector{std::string(piece)} : names_in(folder)) {
    const std::string path = path_in(folder, name);
    const fs::file_status status = name_matches(piece, name) ? fs::symlink_status(root_ / path)
                                                             : fs::file_status(fs::file_type::not_found);
    if (!fs::exists(status)) continue;
    if (pieces.size() == 1) {
      add_path(path, true, nullptr);
      found = true;
    } else if (any_depth) {
      found |= fs::is_directory(status) && expand(path, pieces);
    } else if (fs::is_directory(status) ||
               (fs::is_symlink(status) && follow_within_root(path) && fs::is_directory(root_ / path))) {
      files_.erase(path);  // it may have been added as a link
      found |= expand(path, pieces.subspan(1));
    }
  }
  return found;
}

void Selection::add_path(const std::string& path, bool is_named, IgnoreRules* rules) {
  const fs::path source = root_ / path;
  struct stat status{};
  if (::lstat(source.c_str(), &status) != 0) throw_errno("cannot read " + source.string());
  if (rules != nullptr && rules->ignores(path, S_ISDIR(status.st_mode))) return;
  Entry entry{.path = path};
  if (S_ISLNK(status.st_mode)) {
    const auto target = follow_within_root(path);
    if (!target || ::stat(source.c_str(), &status) != 0) return;
    if (S_ISDIR(status.st_mode) && !is_named)
      entry = {.path = path, .kind = Entry::Kind::link, .target = as_seen_from(path, *target)};
  }
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) return;
  if (::access(source.c_str(), S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK) != 0)
    return unreadable_.push_back(path);
  if (S_ISREG(status.st_mode)) entry.size = status.st_size;
  if (S_ISDIR(status.st_mode) && entry.target.empty()) entry.kind = Entry::Kind::folder;
  entry.mode = status.st_mode & ACCESSPERMS;

  const auto below = files_.lower_bound(path + '/');
  if (entry.kind == Entry::Kind::link && below != files_.end() && below->first.starts_with(path + '/'))
    return;
  files_[path] = {entry, source};
  if (files_.size() > most_files_in_a_tree)
    throw std::runtime_error(
        fmt::format("that is over {} files; put them in an archive", most_files_in_a_tree));
  if (entry.kind == Entry::Kind::folder) add_contents(path, rules);
}

void Selection::add_contents(const std::string& folder, IgnoreRules* rules) {
  constexpr std::size_t longest_rules = std::size_t{1} << 20;
  for (const char* name : {".gitignore", ".tuttiignore"}) {
    if (const fs::path file = root_ / folder / name; rules != nullptr && fs::is_regular_file(file))
      rules->add(folder, read_up_to(open_file(file, O_RDONLY).get(), longest_rules));
  }
  for (const std::string& name : names_in(folder)) add_path(path_in(folder, name), false, rules);
}

std::vector<std::string> Selection::names_in(const std::string& folder) const {
  std::error_code error;
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(root_ / folder, error))
    names.push_back(entry.path().filename());
  if (error) throw std::system_error(error, "cannot read " + (root_ / folder).string());
  return names;
}

// Returns where the link leads, as a path from the root.
std::optional<std::string> Selection::follow_within_root(const std::string& path) {
  std::error_code dangles;
  std::string target = fs::canonical(root_ / path, dangles).lexically_relative(root_);
  if (!dangles && (target == "." || is_path_below(target))) return target;
  stray_links_.push_back(path);
  return std::nullopt;
}

// A folder that a job names through a link travels under the link's name, so links within it must use that
// name.
std::string Selection::as_seen_from(const std::string& link, const std::string& target) const {
  const fs::path folder = fs::path(link).parent_path();
  const fs::path real = fs::canonical(root_ / target);
  const std::string seen = normal_path(folder / real.lexically_relative(fs::canonical(root_ / folder)));
  std::error_code absent;
  return is_path_below(seen) && fs::canonical(root_ / seen, absent) == real ? seen : target;
}

void Selection::move(const std::string& from, const std::string& to) {
  const auto moved = [&](const std::string& path) {
    return normal_path(to / fs::path(path).lexically_relative(from));
  };
  for (auto& [path, file] : std::exchange(files_, {})) {
    file.entry.path = moved(path);
    if (!file.entry.target.empty()) file.entry.target = moved(file.entry.target);
    files_[file.entry.path] = file;
  }
}

std::int64_t Selection::bytes() const {
  std::int64_t sum = 0;
  for (const auto& [path, file] : files_) sum += file.entry.size;
  return sum;
}

}  // namespace tutti::files
