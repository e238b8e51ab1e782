#include "broker/streams/user_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/model/part_names.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {
namespace {

namespace fs = std::filesystem;
using stream::Refused;

// An upload is this likely to be followed by its job, and so is not removed to make room.
constexpr Seconds time_to_submit = std::chrono::hours{1};

// One that is damaged is reported to whoever needs it, and must not hold up the user's other files.
std::optional<files::Tree> tree_if_readable(const files::ObjectStore& objects,
                                            const std::string& digest) try {
  return objects.read_tree(digest);
} catch (const Refused&) {
  return std::nullopt;
}

}  // namespace

std::int64_t room_on_disk(const fs::path& folder) {
  const fs::space_info space = fs::space(folder);
  return static_cast<std::int64_t>(space.available) -
         std::min<std::int64_t>(static_cast<std::int64_t>(space.capacity / 10), 1 << 30);
}

UserFiles::UserFiles(const fs::path& folder, std::function<FilesNeeded()> needed)
    : jobs_(folder / "jobs"), objects_(folder / "objects"), needed_(std::move(needed)) {
  fs::create_directories(jobs_);
}

void UserFiles::receive(stream::Stream& stream, const FileLimits& limits) {
  const auto count_transfer = [this](int change, bool was_cut_short) {
    const std::scoped_lock lock(mutex_);
    if (transfers_ == 0) busy_since_ = fs::file_time_type::clock::now();
    transfers_ += change;
    miscounted_ |= was_cut_short;
    if (transfers_ == 0 && std::exchange(miscounted_, false)) bytes_.reset();
  };
  count_transfer(1, false);
  try {
    objects_.receive(
        stream, [&](std::int64_t room) { admit(room, limits); }, [](std::int64_t, std::int64_t) {});
  } catch (const std::exception&) {
    count_transfer(-1, true);
    throw;
  }
  count_transfer(-1, false);
}

void UserFiles::admit(std::int64_t room, const FileLimits& limits) {
  if (room == 0) return;
  const std::scoped_lock lock(mutex_);
  if (!bytes_) bytes_ = objects_.bytes();
  const auto fits = [&] { return *bytes_ + room <= limits.quota && room <= room_on_disk(jobs_); };
  if (!fits() && room <= limits.quota) sweep(limits.retention, time_to_submit);
  if (*bytes_ + room > limits.quota) {
    throw Refused(
        fmt::format("{} more would pass your quota on the broker, of which {} of {} are used; make room "
                    "with `tutti files`, or ask for a larger quota",
                    bytes_text(room), bytes_text(*bytes_), bytes_text(limits.quota)),
        miscounted_ ? client::RefusalKind::busy : client::RefusalKind::refused);
  }
  if (!fits())
    throw Refused(
        fmt::format("the broker's disk has no room for {} more; tell its administrator", bytes_text(room)));
  *bytes_ += room;
}

void UserFiles::record(const PartRun& part, const stream::PutOutputs& trees) {
  const std::scoped_lock lock(mutex_);
  const fs::path folder = jobs_ / fmt::format("{}", format_as(part.job));
  for (const auto& [tree, kind] : {std::pair{trees.outputs, "outputs"}, {trees.kept, "kept"}}) {
    if (tree.empty()) continue;
    objects_.read_whole_tree(tree);
    fs::create_directory(folder);
    replace_file(folder / fmt::format("{}.{}.{}", part.run, part.part, kind), tree, 0600);
  }
  for (const Result& result : results_of(part.job)) {
    if (result.is_kept && result.part == part.part && result.run < part.run && !trees.kept.empty())
      fs::remove(result.file);
  }
}

std::vector<UserFiles::Result> UserFiles::results_of(JobId job) const {
  std::vector<Result> found;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(jobs_ / fmt::format("{}", format_as(job)), none)) {
    const std::string stem = entry.path().stem();
    const std::size_t dot = stem.find('.');
    const auto run = parse_digits(stem.substr(0, dot));
    const bool is_kept = entry.path().extension() == ".kept";
    const Descriptor file(::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    if (run && file && (is_kept || entry.path().extension() == ".outputs"))
      found.push_back({job, *run, stem.substr(dot + 1), is_kept, entry.path(), read_up_to(file.get(), 64)});
  }
  std::ranges::sort(found, {}, [](const Result& result) { return std::tie(result.run, result.part); });
  return found;
}

std::vector<UserFiles::Result> UserFiles::results() const {
  std::vector<Result> all;
  for (const auto& entry : fs::directory_iterator(jobs_)) {
    if (const auto job = parse_digits(entry.path().filename().string()))
      std::ranges::move(results_of(JobId{*job}), std::back_inserter(all));
  }
  return all;
}

std::vector<stream::NamedTree> UserFiles::outputs_of(JobId job, const std::string& part) const {
  std::vector<stream::NamedTree> trees;
  for (const Result& result : results_of(job)) {
    if (!result.is_kept && (part.empty() || is_share_of(result.part, part)))
      trees.push_back({result.part, result.tree});
  }
  return trees;
}

// A split part may have other shares than last time. A new share then gets what the first one kept.
std::string UserFiles::kept_for(const PartRun& part) const {
  const std::string whole = part.part.substr(0, part.part.find('.'));
  std::optional<Result> best;
  for (const Result& result : results_of(part.job)) {
    if (!result.is_kept || result.run >= part.run || !is_share_of(result.part, whole)) continue;
    if (!best || result.run > best->run || result.part == part.part) best = result;
  }
  return best ? best->tree : "";
}

stream::FilesInUse UserFiles::show(const stream::ShowFiles& request, const FileLimits& limits) {
  const std::scoped_lock lock(mutex_);
  if (!request.remove.empty()) {
    const FilesNeeded needed = needed_();
    for (const JobId job : request.remove) {
      if (needed.jobs.contains(job))
        throw Refused(fmt::format(
            "job {} has not ended, or an unfinished job has its outputs among its inputs", format_as(job)));
      if (results_of(job).empty())
        throw Refused(fmt::format("you have no outputs of job {}", format_as(job)));
    }
    for (const JobId job : request.remove) fs::remove_all(jobs_ / fmt::format("{}", format_as(job)));
  }
  if (request.prune || !request.remove.empty()) sweep(limits.retention, Seconds{0});

  std::map<JobId, stream::StoredOutputs> by_job;
  for (const Result& result : results()) {
    if (result.is_kept) continue;
    stream::StoredOutputs& outputs =
        by_job.try_emplace(result.job, stream::StoredOutputs{result.job, 0, never}).first->second;
    if (const auto tree = tree_if_readable(objects_, result.tree)) outputs.bytes += tree->bytes;
    const auto stored =
        std::chrono::floor<Seconds>(fs::file_time_type::clock::to_sys(fs::last_write_time(result.file)));
    outputs.expires = std::min(outputs.expires, after(stored, limits.retention));
  }
  stream::FilesInUse use{objects_.bytes(), limits.quota};
  for (const auto& [job, outputs] : by_job) use.outputs.push_back(outputs);
  return use;
}

void UserFiles::remove_expired(const FileLimits& limits) {
  const std::scoped_lock lock(mutex_);
  sweep(limits.retention, limits.retention);
}

// Removes the results that have expired, and then the objects that nothing needs and that were last used that
// long ago.
void UserFiles::sweep(Seconds retention, Seconds unused_for) {
  constexpr Seconds longest_age = std::chrono::years{100};
  const auto now = fs::file_time_type::clock::now();
  FilesNeeded needed = needed_();
  for (const Result& result : results()) {
    const bool has_expired =
        result.is_kept || fs::last_write_time(result.file) < now - std::min(retention, longest_age);
    if (needed.jobs.contains(result.job) || !has_expired) {
      needed.trees.insert(result.tree);
    } else {
      std::error_code not_empty;
      fs::remove(result.file);
      fs::remove(result.file.parent_path(), not_empty);
    }
  }
  std::set<std::string> digests = needed.trees;
  for (const std::string& digest : needed.trees) {
    const auto tree = tree_if_readable(objects_, digest);
    if (!tree) continue;
    digests.insert(tree->listing.digest);
    for (const files::Object& object : tree->objects) digests.insert(object.digest);
  }
  // A transfer that is under way relies on objects that no job names yet.
  const auto since =
      std::min(now - std::min(unused_for, longest_age), transfers_ > 0 ? busy_since_ - Seconds{1} : now);
  const std::int64_t before = objects_.bytes();
  objects_.remove_unused(since, [&](const std::string& digest) { return digests.contains(digest); });
  if (bytes_) *bytes_ -= std::max<std::int64_t>(before - objects_.bytes(), 0);
}

}  // namespace tutti::broker
