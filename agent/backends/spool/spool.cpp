#include "agent/backends/spool/spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "agent/backends/spool/log_reader.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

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
  for (const fs::path& folder : {spool, spool / "parts", spool / "logs", spool / "marks", spool / "trash"})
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

Spool::Spool(const fs::path& path, std::int64_t log_limit)
    : path_(fs::absolute(path).lexically_normal()),
      tag_file_(create_and_lock(path_)),
      marks_(path_ / "marks", std::string(trimmed(read_up_to(tag_file_.get(), 64)))),
      log_limit_(log_limit) {}

PartFolder Spool::folder(const PartId& id) const { return PartFolder(part_directories() / label_of(id)); }

std::vector<PartId> Spool::folders() const { return parts_named_in(part_directories()); }

void Spool::publish_stream_url(const std::string& url) const {
  replace_file(path_ / stream_url_file, url, 0644);
  fs::permissions(path_ / stream_url_file, fs::perms{0644});
}

// A shepherd works inside its folder, wherever that is moved, and knows it to be gone by its plan.
void Spool::remove(const PartId& id) const {
  const PartFolder removed = folder(id);
  discard(removed.path() / "plan");
  std::error_code left;  // ignored: what is left is removed when the agent next starts
  fs::remove(removed.path() / "plan", left);
  removed.wake_shepherd();
  discard(removed.path());
}

void Spool::discard(const fs::path& path) const {
  std::error_code left;
  fs::rename(path, trash() / fmt::format("{:016x}", net::fresh_seed()), left);
}

std::string Spool::make_log(JobId job, const std::string& part, const Account& account) const {
  const fs::path name = log_name(job, part);
  const LogFiles log(path_ / name);
  // A log that another account owns belongs to an earlier job that had the same id.
  for (const fs::path& path : {log.head(), log.folder()}) {
    if (struct stat old{}; ::stat(path.c_str(), &old) != 0 || old.st_uid == account.uid) continue;
    discard(path);
    fs::remove(path);
  }
  open_file(log.head(), O_WRONLY | O_CREAT | O_NONBLOCK);
  give_to(account, log.head());
  make_folder(log.folder(), 0700, &account);
  renew_log(job, part);
  return "../.." / name;
}

void Spool::renew_log(JobId job, const std::string& part) const {
  ::utimensat(AT_FDCWD, (path_ / log_name(job, part)).c_str(), nullptr, 0);
}

std::variant<client::Refusal, client::Log> Spool::read_log(const LogRead& request,
                                                           const std::optional<Account>& account) const try {
  const fs::path path = path_ / log_name(request.job, request.part);
  if (!account)
    return client::Refusal{.text = fmt::format("there is no account {}", excerpt(request.account))};

  const Descriptor folder = open_file(path.parent_path(), O_PATH);
  const ActingAs user(*account);
  const LogIndex log = LogFiles(folder.path() / path.filename()).index();
  return request.attempt ? read_attempt(log, *request.attempt, request.offset)
                         : read_whole_log(log, request.offset);
} catch (const std::system_error& error) {
  using Kind = client::RefusalKind;
  return client::Refusal{is_transient_error(error.code()) ? Kind::busy : Kind::refused, error.what()};
} catch (const std::runtime_error& error) {
  return client::Refusal{.text = error.what()};
}

}  // namespace tutti::agent
