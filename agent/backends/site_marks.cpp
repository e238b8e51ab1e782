#include "agent/backends/site_marks.hpp"

#include <fcntl.h>

#include <system_error>

#include "core/process/files.hpp"

namespace tutti::agent {

void SiteMarks::add(const PartId& id) const { open_file(directory_ / label_of(id), O_WRONLY | O_CREAT); }
void SiteMarks::remove(const PartId& id) const { std::filesystem::remove(directory_ / label_of(id)); }
std::vector<PartId> SiteMarks::list() const { return parts_named_in(directory_); }

std::vector<PartId> parts_named_in(const std::filesystem::path& directory) {
  std::vector<PartId> ids;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(directory, gone)) {
    if (const auto id = parse_part_id(entry.path().filename().native())) ids.push_back(*id);
  }
  return ids;
}

}  // namespace tutti::agent
