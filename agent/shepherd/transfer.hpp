// `tutti-shepherd --transfer`: carries one part's files in or out, or removes its folder. The agent runs this
// as the mapped user, so no file is ever touched with other rights than theirs.
//
// The account's scratch folder has:
//   JOB.RUN.PART/             the part's fresh folder
//   .tutti/objects/           what has come from the broker, for any later job that needs it too
//   .tutti/downloads/         what has come by URL
//   .tutti/JOB.RUN.PART       marks a part whose inputs are all in place
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/protocol/transfer.hpp"

namespace tutti::agent {

// This comes on the standard input. Each line of the standard output is a TransferProgress, in hexadecimal.
struct TransferTask {
  peer::Transfer transfer;  // its `workdir` is a whole path, or empty
  std::string scratch;
  Seconds retention{0};
  std::vector<std::string> url_command;  // empty for rclone
  std::string agent_url;
  std::string key;

  TUTTI_FIELDS(transfer, scratch, retention, url_command, agent_url, key)
};

int run_transfer();

inline std::filesystem::path staging_marker(const std::filesystem::path& scratch, const PartRun& part) {
  return scratch / ".tutti" / part.label();
}

}  // namespace tutti::agent
