#include "broker/daemon/member_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <thread>

#include "core/formats/file.hpp"
#include "core/model/error.hpp"
#include "core/net/log.hpp"
#include "core/process/files.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

// While the files are being rewritten it has both the old copy and the new, so that after a crash neither
// looks like an edit.
struct CopiesFile {
  int version = 1;
  std::string broker_key;
  std::vector<StoredMembership> copies;  // the newest last

  TUTTI_FIELDS(version, broker_key, copies)
};

CopiesFile read_copies_file(const std::filesystem::path& path) try {
  if (!exists(path)) return {};
  auto file = decode<CopiesFile>(read_file(path, 256 * mebibyte));
  if (file.version > CopiesFile{}.version) throw DecodeError("a later version of Tutti wrote it");
  return file;
} catch (const DecodeError& error) {
  throw InputError(fmt::format("{}: {}; remove it, and the members in the store will replace this broker's",
                               path.string(), error.what()));
}

// It gives up waiting after a second, since the other broker may be frozen.
Descriptor lock_folder(const std::filesystem::path& file) {
  Descriptor folder = open_file(std::filesystem::absolute(file).parent_path(), O_RDONLY | O_DIRECTORY);
  for (int tries = 0; tries < 200 && ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries)
    std::this_thread::sleep_for(Millis{5});
  return folder;
}

}  // namespace

MemberFiles::MemberFiles(std::filesystem::path members_file, std::filesystem::path tokens_file,
                         std::string broker_key)
    : members_file_(std::move(members_file)),
      tokens_file_(std::move(tokens_file)),
      copies_file_(std::filesystem::path(members_file_).replace_extension(".stored")),
      broker_key_(std::move(broker_key)) {}

std::optional<Membership> MemberFiles::last_copied() const {
  auto copies = read_copies();
  return copies.empty() ? std::nullopt : std::optional{std::move(copies.back())};
}

std::string MemberFiles::last_broker_key() const { return read_copies_file(copies_file_).broker_key; }

Membership MemberFiles::with_edits(Membership membership) const {
  const auto lock = lock_folder(members_file_);
  apply_edits(membership, read_copies(), read_files());
  return membership;
}

// With no earlier copy to compare them with, the files have no edits.
void MemberFiles::accept_edits() {
  if (std::filesystem::exists(copies_file_)) taken_ = read_files();
}

void MemberFiles::copy(const Membership& stored) {
  const auto lock = lock_folder(members_file_);
  std::vector<Membership> copies = read_copies();
  if (!copies.empty() && copies.back().revised > stored.revised) return;
  const Membership files = read_files();
  Membership wanted = stored;
  apply_edits(wanted, copies, files);
  if (copies.empty() && files.members != stored.members) {
    const std::string kept = members_file_.string() + ".replaced";
    replace_file(kept, read_file(members_file_, 16 * mebibyte), 0600);
    log_warning(fmt::format("{} differs from the members in the store, which replace it; it is kept as {}",
                            members_file_.string(), kept));
  }
  if (wanted.members != files.members || wanted.tokens != files.tokens) {
    // With no earlier copy, the files as they are stand in for one.
    if (copies.empty() || taken_) copies.push_back(taken_.value_or(files));
    copies.push_back(stored);
    write_copies(copies);
    if (wanted.members != files.members) replace_file(members_file_, wanted.members.file_text(), 0600);
    if (wanted.tokens != files.tokens) replace_file(tokens_file_, wanted.tokens.file_text(), 0600);
  }
  if (copies != std::vector{stored} || last_broker_key() != broker_key_) write_copies({stored});
  taken_.reset();
}

void MemberFiles::apply_edits(Membership& membership, std::vector<Membership> originals,
                              Membership files) const {
  if (originals.empty()) return;
  for (const auto& [key, change] : membership.changes) {
    if (membership.is_revoked(key, originals.front().revised)) files.members.remove(key);
  }
  if (taken_) originals.push_back(*taken_);
  std::vector<Members> members;
  std::vector<TokenTable> tokens;
  for (Membership& original : originals) {
    members.push_back(std::move(original.members));
    tokens.push_back(std::move(original.tokens));
  }
  if (const auto refusal = membership.members.apply_edits(members, files.members)) {
    throw InputError(fmt::format("{}: an edit conflicts with the members in the store: {}; undo the edit",
                                 members_file_.string(), refusal->text));
  }
  membership.tokens.apply_edits(tokens, files.tokens);
}

Membership MemberFiles::read_files() const {
  return {Members::read(members_file_), TokenTable::read(tokens_file_)};
}

std::vector<Membership> MemberFiles::read_copies() const {
  std::vector<Membership> copies;
  for (const StoredMembership& copy : read_copies_file(copies_file_).copies)
    copies.push_back(copy.parse(copies_file_.string()));
  return copies;
}

void MemberFiles::write_copies(const std::vector<Membership>& copies) const {
  CopiesFile file{.broker_key = broker_key_};
  for (const Membership& copy : copies) file.copies.push_back(StoredMembership::of(copy));
  replace_file(copies_file_, encode(file), 0600);
}

}  // namespace tutti::broker
