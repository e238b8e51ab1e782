#include "agent/backends/spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <set>

#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace fs = std::filesystem;
namespace {

fs::path log_name(JobId job, const std::string& part) {
  if (part.find('/') != std::string::npos) throw std::runtime_error(excerpt(part) + " is not a part's name");
  return fs::path("logs") / fmt::format("{}.{}.log", format_as(job), part);
}

std::vector<PartId> parts_named_in(const fs::path& folder) {
  std::vector<PartId> ids;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(folder, gone)) {
    if (const auto id = parse_part_id(entry.path().filename().native())) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

std::string label_of(const PartId& id) {
  return fmt::format("{}-{}-{}", format_as(id.key.job), format_as(id.key.attempt), id.part);
}

std::optional<PartId> parse_part_id(std::string_view text) {
  const std::vector<std::string_view> pieces = split(text, '-');
  if (pieces.size() != 3) return {};
  const auto job = parse_digits(pieces[0]);
  const auto attempt = parse_digits(pieces[1]);
  const auto part = parse_digits(pieces[2]);
  if (!job || !attempt || !part) return {};
  return PartId{{JobId{*job}, Attempt{*attempt}}, static_cast<std::size_t>(*part)};
}

Spool::Spool(const fs::path& path) : path_(fs::absolute(path).lexically_normal()) {
  fs::create_directories(path_.parent_path());
  for (const fs::path& folder : {path_, path_ / "parts", path_ / "logs", path_ / "marks"})
    make_folder(folder, 0711);

  const fs::path tag_file = path_ / "tag";
  if (!fs::exists(tag_file)) replace_file(tag_file, fmt::format("{:08x}\n", std::random_device{}()), 0600);
  lock_ = open_file(tag_file, O_RDWR);
  // Some shared file systems have no locks, and then say something else.
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw std::runtime_error(path_.string() + ": the spool is in use by another agent; give each its own");
  }
  tag_ = trimmed(read_up_to(lock_.get(), 64));
}

PartFolder Spool::folder(const PartId& id) const { return PartFolder(path_ / "parts" / label_of(id)); }

std::vector<PartId> Spool::folders() const { return parts_named_in(path_ / "parts"); }

void Spool::mark(const PartId& id) const { open_file(path_ / "marks" / label_of(id), O_WRONLY | O_CREAT); }
void Spool::unmark(const PartId& id) const { fs::remove(path_ / "marks" / label_of(id)); }
std::vector<PartId> Spool::marks() const { return parts_named_in(path_ / "marks"); }

void Spool::remove(const PartId& id) const {
  const PartFolder doomed = folder(id);
  std::error_code left;  // for the next sweep
  fs::remove(doomed.path() / "plan", left);
  doomed.ring();
  const Descriptor run(::open(doomed.run().c_str(), O_PATH | O_CLOEXEC));
  if (struct stat status{}; ::fstat(run.get(), &status) == 0) {
    const ActingAs user(Account{.uid = status.st_uid, .gid = status.st_gid});
    for (const auto& entry : fs::directory_iterator(run.path(), left)) fs::remove_all(entry, left);
  }
  // Never recursively with the agent's own rights, since the user can still write to run/.
  for (const auto& entry : fs::directory_iterator(doomed.path(), left)) fs::remove(entry, left);
  fs::remove(doomed.path(), left);
}

std::string Spool::make_log(JobId job, const std::string& part, const Account& account) const {
  const fs::path name = log_name(job, part);
  // Another account's is an earlier job's of the same id.
  if (struct stat old{}; ::stat((path_ / name).c_str(), &old) == 0 && old.st_uid != account.uid)
    fs::remove(path_ / name);
  open_file(path_ / name, O_WRONLY | O_CREAT);
  give_to(account, path_ / name);
  return "../.." / name;
}

void Spool::renew_log(JobId job, const std::string& part) const {
  ::utimensat(AT_FDCWD, (path_ / log_name(job, part)).c_str(), nullptr, 0);
}

std::variant<client::Refusal, client::Log> Spool::read_log(const LogRead& request) const try {
  const fs::path path = path_ / log_name(request.job, request.part);
  const std::optional<Account> account = find_account(request.account);
  if (!account)
    return client::Refusal{.text = fmt::format("there is no account {}", excerpt(request.account))};

  const Descriptor folder = open_file(path.parent_path(), O_PATH);
  const ActingAs user(*account);
  const Descriptor log(::openat(folder.get(), path.filename().c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!log && errno == ENOENT) return client::Log{};
  if (!log || ::lseek(log.get(), request.offset, SEEK_SET) < 0) throw_errno("cannot read the log");
  return client::Log{read_or_throw(log.get(), client::largest_log_read, "the log")};
} catch (const std::system_error& error) {
  using Kind = client::RefusalKind;
  return client::Refusal{is_passing(error.code()) ? Kind::busy : Kind::refused, error.what()};
} catch (const std::runtime_error& error) {
  return client::Refusal{.text = error.what()};
}

void Spool::expire_logs(Seconds retention) const {
  std::set<std::string> active;
  for (const PartId& id : folders()) active.insert(std::to_string(format_as(id.key.job)));
  std::error_code error;
  for (const auto& log : fs::directory_iterator(path_ / "logs", error)) {
    const std::string name = log.path().filename();
    const fs::file_time_type written = log.last_write_time(error);
    if (error || active.contains(name.substr(0, name.find('.')))) continue;
    if (std::chrono::floor<Seconds>(fs::file_time_type::clock::now() - written) >= retention)
      fs::remove(log, error);
  }
}

}  // namespace tutti::agent
