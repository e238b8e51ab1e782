// On PostgreSQL the store says who the members are and which tokens exist, and each broker keeps members.toml
// and tokens.toml as its copy. A third file, members.stored, has what was last copied. It tells an
// administrator's edit from a copy that is out of date, and a store that was restored from one that is not.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "broker/daemon/membership.hpp"

namespace tutti::broker {

// Brokers on one host may share these files. Every call may throw InputError or std::system_error.
class MemberFiles {
 public:
  MemberFiles(std::filesystem::path members_file, std::filesystem::path tokens_file, std::string broker_key);

  // Nothing if the files have never been a copy of a store.
  [[nodiscard]] std::optional<Membership> last_copied() const;
  // The public key that the broker had then, which tells one federation from another.
  [[nodiscard]] std::string last_broker_key() const;

  // Returns `membership` with the changes that were made to the files by hand. A key that has been
  // revoked since the last copy stays so, even if it was added to the file meanwhile.
  [[nodiscard]] Membership with_edits(Membership membership) const;
  // Call this once that result is in force.
  void accept_edits();
  void forget_accepted_edits() { taken_.reset(); }

  // Makes the files say the same as `stored`, unless they are newer. Edits that have not been accepted stay
  // in them.
  void copy(const Membership& stored);

  [[nodiscard]] const std::filesystem::path& path() const { return members_file_; }

 private:
  [[nodiscard]] Membership read_files() const;
  [[nodiscard]] std::vector<Membership> read_copies() const;
  void write_copies(const std::vector<Membership>& copies) const;
  void apply_edits(Membership& membership, std::vector<Membership> originals, Membership files) const;

  std::filesystem::path members_file_;
  std::filesystem::path tokens_file_;
  std::filesystem::path copies_file_;
  std::string broker_key_;
  std::optional<Membership> taken_;  // the files as accept_edits() saw them, until they are next written
};

}  // namespace tutti::broker
