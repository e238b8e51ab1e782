// Puts the shepherd's program into the spool, so that nothing need be installed on compute nodes.
#pragma once

#include <filesystem>

namespace tutti::agent {

// Returns the path of the copy. Each build has a folder of its own, since replacing a program on NFS kills
// those who run it on other hosts. The other builds are removed if the spool has no part that could use them.
// Throws std::system_error if the spool has no room, or does not let programs run.
std::filesystem::path copy_shepherd_to(const std::filesystem::path& spool,
                                       const std::filesystem::path& shepherd);

}  // namespace tutti::agent
