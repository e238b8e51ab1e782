#include "agent/backends/spool/shepherd_copy.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <limits>

#include "agent/backends/site_marks.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

std::filesystem::path copy_shepherd_to(const std::filesystem::path& spool,
                                       const std::filesystem::path& shepherd) {
  namespace fs = std::filesystem;
  const std::string program =
      read_up_to(open_file(shepherd, O_RDONLY).get(), std::numeric_limits<std::size_t>::max());
  const fs::path folder = spool / "programs" / fmt::format("{:016x}", std::hash<std::string>{}(program));
  fs::path copy = folder / "tutti-shepherd";
  if (!fs::exists(copy)) {
    std::error_code in_use;
    if (parts_named_in(spool / "parts").empty()) fs::remove_all(folder.parent_path(), in_use);
    for (const fs::path& each : {folder.parent_path(), folder}) make_folder(each, 0711);
    replace_file(copy, program, 0700);
  }
  fs::permissions(copy, fs::perms{0755});
  if (::access(copy.c_str(), X_OK) != 0) throw_errno("cannot run programs in " + spool.string());
  return copy;
}

}  // namespace tutti::agent
