// The directory that holds each part's folder and its log.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/folder.hpp"
#include "core/protocol/client.hpp"

namespace tutti::agent {

struct PartId {
  BookingKey key;
  std::size_t part = 0;

  auto operator<=>(const PartId&) const = default;
};

// "JOB-ATTEMPT-INDEX"
std::string label_of(const PartId& id);
std::optional<PartId> parse_part_id(std::string_view text);

class Spool {
 public:
  // Makes what is missing. Throws if another agent is using it.
  explicit Spool(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // Stays the same for as long as the spool does. It marks what this agent makes in a site's scheduler.
  [[nodiscard]] const std::string& tag() const { return tag_; }

  [[nodiscard]] PartFolder folder(const PartId& id) const;
  [[nodiscard]] std::vector<PartId> folders() const;

  // A shepherd that finds its folder gone stops its part.
  void remove(const PartId& id) const;

  // A mark says that the site's scheduler may have something of the part's. It outlives the folder until that
  // is known to be gone.
  void mark(const PartId& id) const;
  void unmark(const PartId& id) const;
  [[nodiscard]] std::vector<PartId> marks() const;

  // Makes the log if need be. Returns its path from a part's folder.
  [[nodiscard]] std::string make_log(JobId job, const std::string& part, const Account& account) const;

  // Starts its retention anew.
  void renew_log(JobId job, const std::string& part) const;

  [[nodiscard]] std::variant<client::Refusal, client::Log> read_log(const LogRead& request) const;

  // But not those of a job that has a folder.
  void expire_logs(Seconds retention) const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
  std::string tag_;
};

}  // namespace tutti::agent
