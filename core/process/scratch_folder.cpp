#include "core/process/scratch_folder.hpp"

#include <cstdlib>
#include <string>
#include <system_error>

#include "core/process/files.hpp"

namespace tutti {

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
  std::string pattern = std::filesystem::absolute(parent) / "tutti-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_errno(pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tutti
