// On PostgreSQL the store says who the members are and which tokens exist, and each broker keeps members.toml
// and tokens.toml as its copy. A third file, members.stored, has what was last copied. It tells an
// administrator's edit from a copy that is out of date, and a store that was restored from one that is not.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/members/tokens.hpp"

namespace tutti::broker {

struct Membership {
  Members members;
  TokenTable tokens;
  Instant revised{};  // when either last changed. Of two memberships, the later one counts

  bool operator==(const Membership&) const = default;
};

struct StoredMembership {
  std::string members;  // the texts of the two files
  std::string tokens;
  Instant revised{};

  static StoredMembership of(const Membership& membership);
  [[nodiscard]] Membership parse(const std::string& origin) const;

  TUTTI_FIELDS(members, tokens, revised)
};

// Brokers on one host may share these files. Every call may throw InputError or std::system_error.
class MemberFiles {
 public:
  MemberFiles(std::filesystem::path members_file, std::filesystem::path tokens_file);

  // Nothing if the files have never been a copy of a store.
  [[nodiscard]] std::optional<Membership> last_copied() const;

  // Returns `membership` with the changes that were made to the files by hand.
  [[nodiscard]] Membership with_edits(Membership membership) const;
  // Call this once that result is in force.
  void accept_edits();
  void forget_accepted_edits() { taken_.reset(); }

  // Makes the files say the same as `stored`, unless they are newer. Edits that have not been accepted stay
  // in them.
  void copy(const Membership& stored);

  // From now on the files stand alone, as they do on SQLite.
  void detach() const;

 private:
  [[nodiscard]] Membership read_files() const;
  [[nodiscard]] std::vector<Membership> read_copies() const;
  void write_copies(const std::vector<Membership>& copies) const;
  void apply_edits(Membership& membership, std::vector<Membership> originals, const Membership& files) const;

  std::filesystem::path members_file_;
  std::filesystem::path tokens_file_;
  std::filesystem::path copies_file_;
  std::optional<Membership> taken_;  // the files as accept_edits() saw them, until they are next written
};

}  // namespace tutti::broker
