// The spool: a directory, shared with the compute nodes, that holds each part's folder and its log.
// docs/agent.md lists its files. Back ends reach it only through SpoolChannel.
#pragma once

#include <cstdint>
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

inline constexpr std::int64_t default_log_limit = 256 << 20;

class Spool {
 public:
  // Creates whatever directories are missing. Throws if another agent is using the spool.
  explicit Spool(const std::filesystem::path& path, std::int64_t log_limit = default_log_limit);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const SiteMarks& marks() const { return marks_; }
  [[nodiscard]] std::int64_t log_limit() const { return log_limit_; }

  [[nodiscard]] std::filesystem::path part_directories() const { return path_ / "parts"; }
  [[nodiscard]] std::filesystem::path logs() const { return path_ / "logs"; }
  [[nodiscard]] std::filesystem::path trash() const { return path_ / "trash"; }
  [[nodiscard]] PartFolder folder(const PartId& id) const;
  [[nodiscard]] std::vector<PartId> folders() const;

  // Tells shepherds where the agent takes their streams now.
  void publish_stream_url(const std::string& url) const;

  // Removes the part's folder. A shepherd that finds its folder gone stops its part.
  void remove(const PartId& id) const;

  // Moves a file or a folder to the trash, for SpoolCleaner to delete. That is quick whatever it holds.
  // Nothing happens if it cannot be moved.
  void discard(const std::filesystem::path& path) const;

  // Creates the log unless it exists. Returns its path relative to a part's folder.
  [[nodiscard]] std::string make_log(JobId job, const std::string& part, const Account& account) const;

  // These two are as in ShepherdChannel.
  void renew_log(JobId job, const std::string& part) const;
  [[nodiscard]] std::variant<client::Refusal, client::Log> read_log(
      const LogRead& request, const std::optional<Account>& account) const;

 private:
  std::filesystem::path path_;
  Descriptor tag_file_;  // locked for as long as this agent runs
  SiteMarks marks_;
  std::int64_t log_limit_;
};

}  // namespace tutti::agent
