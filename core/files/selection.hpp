// Finds the files that patterns name below one folder, and nothing outside it.
//
// A link to a file within the folder stands for that file. A link to a folder within it stays a link, unless
// a pattern names the link itself. Any other link is left out.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/files/patterns.hpp"
#include "core/files/tree.hpp"

namespace tutti::files {

struct SelectedFile {
  Entry entry;
  std::filesystem::path source;
};

// Every function throws std::runtime_error for a failure of the disk, and for too many files.
class Selection {
 public:
  explicit Selection(const std::filesystem::path& root);

  // Adds what the pattern matches, and all that is in any folder among that. Returns whether anything
  // matched.
  bool add(const std::string& pattern);

  // Adds the whole folder, less .git and what its .gitignore and .tuttiignore files name.
  void add_unless_ignored();

  // Puts `to` in place of the first `from`, which may be ".", in every path.
  void move(const std::string& from, const std::string& to);

  [[nodiscard]] const std::map<std::string, SelectedFile>& files() const { return files_; }
  [[nodiscard]] std::int64_t bytes() const;
  // The links that lead outside the folder, or nowhere.
  [[nodiscard]] const std::vector<std::string>& stray_links() const { return stray_links_; }
  // What was left out for want of permission.
  [[nodiscard]] const std::vector<std::string>& unreadable() const { return unreadable_; }

 private:
  bool expand(const std::string& folder, std::span<const std::string_view> pieces);
  void add_path(const std::string& path, bool is_named, IgnoreRules* rules);
  void add_contents(const std::string& folder, IgnoreRules* rules);
  [[nodiscard]] std::vector<std::string> names_in(const std::string& folder) const;
  std::optional<std::string> follow_within_root(const std::string& path);
  [[nodiscard]] std::string as_seen_from(const std::string& link, const std::string& target) const;

  std::filesystem::path root_;
  std::map<std::string, SelectedFile> files_;
  std::vector<std::string> stray_links_;
  std::vector<std::string> unreadable_;
};

}  // namespace tutti::files
