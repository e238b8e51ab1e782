// Matches paths against patterns as a shell and git do: *, ? and [...] within a name, and ** for any folders.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tutti::files {

// As in a shell, a wildcard does not match a name's leading dot.
bool name_matches(std::string_view pattern, const std::string& name);

// The lines of .gitignore files.
class IgnoreRules {
 public:
  // `folder` is where the file lies, as a path from the root. Add a folder's rules after its parents'.
  void add(const std::string& folder, std::string_view text);

  [[nodiscard]] bool ignores(const std::string& path, bool is_folder) const;

 private:
  struct Rule {
    std::string folder;  // with a final slash, or empty
    std::vector<std::string> pieces;
    bool negates = false;
    bool only_folders = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace tutti::files
