#include "agent/shepherd/downloads.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <future>
#include <thread>

#include "core/files/digest.hpp"
#include "core/files/unpack.hpp"
#include "core/model/text.hpp"
#include "core/process/child_process.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;

constexpr Millis progress_interval{200};

std::vector<std::string> command_for(std::vector<std::string> command, const std::string& url,
                                     const fs::path& to) {
  if (command.empty())
    command = {"rclone", lower_case(url).starts_with("http") ? "copyurl" : "copyto", "{from}", "{to}"};
  // In this order, so that nothing in the URL is replaced.
  for (std::string& word : command)
    word = boost::replace_all_copy(boost::replace_all_copy(word, "{to}", to.string()), "{from}", url);
  return command;
}

std::int64_t bytes_below(const fs::path& folder) {
  std::int64_t sum = 0;
  std::error_code changed;
  for (fs::recursive_directory_iterator next(folder, changed), end; !changed && next != end;
       next.increment(changed)) {
    std::error_code no_file;
    if (const auto size = next->file_size(no_file); !no_file) sum += static_cast<std::int64_t>(size);
  }
  return sum;
}

// Every user can read a job's reason, and a URL may hold a password or a signature.
std::string last_line_without(std::string errors, const std::string& url) {
  boost::replace_all(errors, url, "URL");
  if (const std::size_t query = url.find('?'); query != std::string::npos)
    boost::replace_all(errors, url.substr(query), "");
  const std::string_view text = trimmed(errors);
  auto words = split(text.substr(text.rfind('\n') + 1, 300), ' ');
  std::ranges::replace_if(
      words, [](std::string_view word) { return word.find("://") != std::string_view::npos; }, "URL");
  return printable(fmt::to_string(fmt::join(words, " ")));
}

// The parts share the file's storage, so none may change it.
void link_file(const fs::path& source, const fs::path& workdir, const std::string& path) {
  const Descriptor parent = files::open_parent(workdir, path);
  const fs::path target = parent.path() / fs::path(path).filename();
  fs::permissions(source, fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write,
                  fs::perm_options::remove);
  fs::remove(target);
  std::error_code elsewhere;
  fs::create_hard_link(source, target, elsewhere);
  if (elsewhere) fs::copy_file(source, target);
}

}  // namespace

Downloads::Downloads(fs::path folder, std::vector<std::string> command)
    : folder_(std::move(folder)), command_(std::move(command)) {
  fs::create_directories(folder_);
}

void Downloads::fetch(const Input& input, JobId job, const fs::path& workdir,
                      const std::function<void(std::int64_t)>& on_progress) const {
  const fs::path entry =
      folder_ / (input.digest.empty() ? fmt::format("{}-{}", format_as(job), files::digest_of(input.from))
                                      : input.digest);
  fs::create_directories(entry);
  fs::last_write_time(entry, fs::file_time_type::clock::now());
  const Descriptor lock = open_file(entry / "lock", O_RDWR | O_CREAT);
  while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    on_progress(bytes_below(entry));
    std::this_thread::sleep_for(progress_interval);
  }
  const fs::path whole = entry / "whole";
  // Parts get links to the file, and one may have made it writable. The stamp has the time that it should
  // have.
  const fs::path stamp = entry / "stamp";
  std::error_code missing;
  if (!fs::exists(whole) || fs::last_write_time(whole) != fs::last_write_time(stamp, missing)) {
    remove_folder(whole);
    download(input, entry / "part", on_progress);
    fs::rename(entry / "part", whole);
    open_file(stamp, O_WRONLY | O_CREAT);
    fs::last_write_time(stamp, fs::last_write_time(whole));
  }
  if (!fs::is_directory(whole)) return link_file(whole, workdir, input.path);
  for (const auto& file : fs::recursive_directory_iterator(whole)) {
    if (fs::is_regular_file(file.symlink_status()))
      link_file(file, workdir, input.path / file.path().lexically_relative(whole));
  }
}

// What an earlier try has left stays, for a command that can go on from there.
void Downloads::download(const Input& input, const fs::path& to,
                         const std::function<void(std::int64_t)>& on_progress) const {
  const std::vector<std::string> command = command_for(command_, input.from, to);
  ChildProcess child(
      {.argv = command, .env = own_environment(), .directory = to.parent_path(), .shares_group = true});
  auto finished = std::async(std::launch::async, [&] { return child.finish({}, {std::chrono::days{20}}); });
  while (finished.wait_for(progress_interval) != std::future_status::ready)
    on_progress(bytes_below(to.parent_path()));
  const ProcessResult result = finished.get();
  if (result.exit_code != 0 || !fs::exists(to)) {
    const std::string said = last_line_without(result.errors, input.from);
    throw std::runtime_error(fmt::format("{} {}{}{}", fs::path(command.front()).filename().string(),
                                         result.exit_code == 0
                                             ? "fetched nothing"
                                             : fmt::format("exited with {}", result.exit_code.value_or(-1)),
                                         said.empty() ? "" : ": ", said));
  }
  if (input.digest.empty()) return;
  files::Digest digest;
  const auto size = static_cast<std::int64_t>(fs::file_size(to));
  files::read_blocks(to, 0, size, [&](std::string_view block) {
    digest.add(block);
    on_progress(size);
  });
  if (const std::string found = digest.finish(); found != input.digest) {
    fs::remove(to);
    throw std::runtime_error("its sha256 is " + found + ", and not the one that the job gives");
  }
}

void Downloads::remove(JobId job, fs::file_time_type unused_since) const {
  for (const auto& entry : fs::directory_iterator(folder_)) {
    const bool is_the_jobs = entry.path().filename().string().starts_with(fmt::format("{}-", format_as(job)));
    if (is_the_jobs || entry.last_write_time() < unused_since) remove_folder(entry);
  }
}

void remove_folder(const fs::path& path) {
  if (fs::is_directory(fs::symlink_status(path))) {
    fs::permissions(path, fs::perms::owner_all, fs::perm_options::add);
    for (const auto& entry : fs::directory_iterator(path)) remove_folder(entry);
  }
  fs::remove(path);
}

}  // namespace tutti::agent
