// The spool: a directory, shared with the compute nodes, that holds each part's folder and its log.
// docs/agent.md lists its files. Back ends reach it only through SpoolChannel.
#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "agent/backends/part_id.hpp"
#include "agent/backends/site_marks.hpp"
#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "core/protocol/client.hpp"

namespace tutti::agent {

class Spool {
 public:
  // Creates whatever directories are missing. Throws if another agent is using the spool.
  explicit Spool(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const SiteMarks& marks() const { return marks_; }

  [[nodiscard]] std::filesystem::path part_directories() const { return path_ / "parts"; }
  [[nodiscard]] PartFolder folder(const PartId& id) const;
  [[nodiscard]] std::vector<PartId> folders() const;

  // Removes the part's folder. A shepherd that finds its folder gone stops its part.
  void remove(const PartId& id) const;

  // Creates the log unless it exists. Returns its path relative to a part's folder.
  [[nodiscard]] std::string make_log(JobId job, const std::string& part, const Account& account) const;

  // These three are as in ShepherdChannel.
  void renew_log(JobId job, const std::string& part) const;
  [[nodiscard]] std::variant<client::Refusal, client::Log> read_log(const LogRead& request) const;
  void expire_logs(Seconds retention) const;

 private:
  std::filesystem::path path_;
  Descriptor tag_file_;  // locked for as long as this agent runs
  SiteMarks marks_;
};

}  // namespace tutti::agent
