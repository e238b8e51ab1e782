#include "agent/backends/spool/spool.hpp"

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

// Creates the spool's directories and its tag, and returns the tag's file, locked.
Descriptor create_and_lock(const fs::path& spool) {
  fs::create_directories(spool.parent_path());
  for (const fs::path& folder : {spool, spool / "parts", spool / "logs", spool / "marks"})
    make_folder(folder, 0711);

  const fs::path tag_file = spool / "tag";
  if (!fs::exists(tag_file)) replace_file(tag_file, fmt::format("{:08x}\n", std::random_device{}()), 0600);
  Descriptor lock = open_file(tag_file, O_RDWR);
  // Some shared file systems have no locks. They give another error, which is ignored.
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw std::runtime_error(spool.string() + ": the spool is in use by another agent; give each its own");
  }
  return lock;
}

}  // namespace

Spool::Spool(const fs::path& path)
    : path_(fs::absolute(path).lexically_normal()),
      tag_file_(create_and_lock(path_)),
      marks_(path_ / "marks", std::string(trimmed(read_up_to(tag_file_.get(), 64)))) {}

PartFolder Spool::folder(const PartId& id) const { return PartFolder(part_directories() / label_of(id)); }

std::vector<PartId> Spool::folders() const { return parts_named_in(part_directories()); }

void Spool::remove(const PartId& id) const {
  const PartFolder removed = folder(id);
  std::error_code left;  // ignored: what is left is removed when the agent next starts
  fs::remove(removed.path() / "plan", left);
  removed.wake_shepherd();
  const Descriptor run(::open(removed.run().c_str(), O_PATH | O_CLOEXEC));
  if (struct stat status{}; ::fstat(run.get(), &status) == 0) {
    const ActingAs user(Account{.uid = status.st_uid, .gid = status.st_gid});
    for (const auto& entry : fs::directory_iterator(run.path(), left)) fs::remove_all(entry, left);
  }
  // The agent never removes recursively with its own rights, since the user can still write to run/.
  for (const auto& entry : fs::directory_iterator(removed.path(), left)) fs::remove(entry, left);
  fs::remove(removed.path(), left);
}

std::string Spool::make_log(JobId job, const std::string& part, const Account& account) const {
  const fs::path name = log_name(job, part);
  // A log that another account owns belongs to an earlier job that had the same id.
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
  return client::Refusal{is_transient_error(error.code()) ? Kind::busy : Kind::refused, error.what()};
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
