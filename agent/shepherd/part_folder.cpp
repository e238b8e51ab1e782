#include "agent/shepherd/part_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t spool_version = 1;

struct NoteFile {
  const char* name;
  std::size_t largest;
};

template <class Note>
constexpr NoteFile file_of{};
template <>
constexpr NoteFile file_of<LaunchSpec>{"plan", 64 << 20};
template <>
constexpr NoteFile file_of<PartControl>{"control", 64 << 20};
template <>
constexpr NoteFile file_of<ReadyNote>{"run/ready", 1024};
template <>
constexpr NoteFile file_of<StartNote>{"run/began", 1024};
template <>
constexpr NoteFile file_of<Outcome>{"run/ended", 16384};
template <>
constexpr NoteFile file_of<NodeOrders>{"run/orders", 64 << 20};

struct FileOwnership {
  mode_t mode = 0600;
  uid_t user = static_cast<uid_t>(-1);
  gid_t group = static_cast<gid_t>(-1);
};

constexpr off_t usual_note_size = 4096;
constexpr off_t control_growth = 32;  // a stop or a new end adds at most this to a control

template <class Note>
fs::path draft_of(const fs::path& folder) {
  return folder / (std::string(file_of<Note>.name) + ".new");
}

// The stop has a draft of its own, so that no other control uses up its room.
fs::path draft_of_stop(const fs::path& folder) { return folder / "control.stop"; }

// NFS reports a full disk only when a file is closed.
bool flush_to_server(const Descriptor& file) { return ::close(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)) == 0; }

void reserve(const fs::path& draft, off_t size) {
  const Descriptor file = open_file(draft, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (struct stat status{}; ::fstat(file.get(), &status) == 0 && status.st_size >= size) return;
  errno = ::posix_fallocate(file.get(), 0, size);
  if (errno != 0 || !flush_to_server(file)) throw_errno("cannot write " + draft.string());
}

template <class Note>
std::string bytes_of(const Note& note) {
  return encode(std::pair{spool_version, note});
}

// Replaces a note's file atomically. It is not synced: what a power cut loses is written again, or the part
// is reported as lost. The draft is overwritten before it is truncated, which keeps any room reserved for it.
void publish(const fs::path& draft, const fs::path& path, std::string_view bytes,
             const FileOwnership& access) {
  {
    const Descriptor file = open_file(draft, O_WRONLY | O_CREAT | O_NOFOLLOW);
    const bool owned = ::geteuid() != 0 || ::fchown(file.get(), access.user, access.group) == 0;
    if (!owned || ::fchmod(file.get(), access.mode) != 0 || !write_all(file.get(), bytes) ||
        ::ftruncate(file.get(), std::ssize(bytes)) != 0 || !flush_to_server(file)) {
      throw_errno("cannot write " + path.string());
    }
  }
  fs::rename(draft, path);
}

template <class Note>
void write_note(const fs::path& folder, const Note& note, const FileOwnership& access = {}) {
  publish(draft_of<Note>(folder), folder / file_of<Note>.name, bytes_of(note), access);
}

// Opening the directory first makes an NFS client drop what it has cached of it.
void refresh_folder_of(const fs::path& path) {
  const Descriptor folder(::open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Descriptor open_afresh(const fs::path& path) {
  refresh_folder_of(path);
  return Descriptor(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

// Stores a word as a symbolic link, which is created together with its contents and exclusively, even over
// NFS. Returns false if the link exists already.
bool make_link(const fs::path& link, const std::string& word) {
  if (::symlink(word.c_str(), link.c_str()) == 0) return true;
  if (errno != EEXIST) throw_errno("cannot make " + link.string());
  return false;
}

// Nothing if there is no such link, and an empty word if something other than a link has that name.
std::optional<std::string> read_link(const fs::path& link) {
  std::error_code error;
  const fs::path word = fs::read_symlink(link, error);
  if (error == std::errc::no_such_file_or_directory) return {};
  if (error && error != std::errc::invalid_argument)
    throw std::system_error(error, "cannot read " + link.string());
  return word.native();
}

void make_marker(const fs::path& path) {
  if (::fchmod(open_file(path, O_WRONLY | O_CREAT).get(), 0644) != 0)
    throw_errno("cannot write " + path.string());
}

void sync_folder(const fs::path& path) {
  if (::fsync(open_file(path, O_RDONLY).get()) != 0 && errno != EINVAL)
    throw_errno("cannot write " + path.string());
}

Descriptor connect_to_wake_pipe(const fs::path& folder) {
  return Descriptor(::open((folder / "bell").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

std::string read_or_throw(int descriptor, std::size_t limit, const std::string& name) {
  std::string bytes;
  std::array<char, 16384> block;
  while (bytes.size() < limit) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(descriptor, block.data(), std::min(block.size(), limit - bytes.size())));
    if (count < 0) throw_errno("cannot read " + name);
    if (count == 0) break;
    bytes.append(block.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

void give_to(const Account& account, const fs::path& path) {
  if (account.uid != ::geteuid() && ::lchown(path.c_str(), account.uid, account.gid) != 0) {
    throw_errno("cannot give " + path.string() + " to " + account.name);
  }
}

void make_folder(const fs::path& path, mode_t mode, const Account* owner) {
  if (fs::create_directory(path)) fs::permissions(path, static_cast<fs::perms>(mode));
  if (owner != nullptr) give_to(*owner, path);
}

std::error_code PartFolder::probe() const {
  const bool there = ::access((path_ / file_of<LaunchSpec>.name).c_str(), F_OK) == 0;
  return {there ? 0 : errno, std::generic_category()};
}

void PartFolder::create(const LaunchSpec& spec, const Account& account) const {
  make_folder(path_, 0755);
  make_folder(run(), 0700, &account);
  const fs::path wake_pipe = path_ / "bell";
  if (::mkfifo(wake_pipe.c_str(), 0600) != 0 && errno != EEXIST)
    throw_errno("cannot make " + wake_pipe.string());
  give_to(account, wake_pipe);
  reserve(draft_of<PartControl>(path_), usual_note_size);
  reserve(draft_of_stop(path_), usual_note_size);
  write_note(path_, spec, {0400, account.uid, account.gid});
}

void PartFolder::reserve_notes() const {
  reserve(draft_of<StartNote>(path_), usual_note_size);
  reserve(draft_of<Outcome>(path_), usual_note_size);
}

void PartFolder::reserve_new_end() const {
  const off_t size =
      static_cast<off_t>(fs::file_size(path_ / file_of<PartControl>.name)) + 2 * control_growth;
  reserve(draft_of_stop(path_), size);
  reserve(draft_of<PartControl>(path_), size);
}

// No part is given its go before there is room to stop it.
void PartFolder::write(const PartControl& control, const Account& account) const {
  const std::string bytes = bytes_of(control);
  if (!control.stop) reserve(draft_of_stop(path_), std::ssize(bytes) + control_growth);
  publish(control.stop ? draft_of_stop(path_) : draft_of<PartControl>(path_),
          path_ / file_of<PartControl>.name, bytes, {.mode = 0640, .group = account.gid});
  wake_shepherd();
}

void PartFolder::write(const ReadyNote& ready) const { write_note(path_, ready); }
void PartFolder::write(const StartNote& began) const { write_note(path_, began); }
void PartFolder::write(const Outcome& outcome) const { write_note(path_, outcome); }
void PartFolder::write(const NodeOrders& orders) const { write_note(path_, orders); }
void PartFolder::retract_ready_note() const { fs::remove(path_ / file_of<ReadyNote>.name); }

void PartFolder::release() const {
  make_marker(path_ / "release");
  wake_shepherd();
}

void PartFolder::ask_to_listen() const {
  make_marker(path_ / "listen");
  wake_shepherd();
}

void PartFolder::note_failure(int exit_code) const {
  if (make_link(run() / "failed", std::to_string(exit_code))) wake_shepherd();
}

std::optional<int> PartFolder::failure() const {
  refresh_folder_of(run() / "failed");
  const std::optional<std::string> word = read_link(run() / "failed");
  if (!word) return {};
  return static_cast<int>(parse_digits(*word).value_or(EXIT_FAILURE));
}

bool PartFolder::is_released() const { return static_cast<bool>(open_afresh(path_ / "release")); }

bool PartFolder::is_asked_to_listen() const { return static_cast<bool>(open_afresh(path_ / "listen")); }

std::string PartFolder::stream_url() const {
  return read_up_to(open_afresh(path_ / "../.." / stream_url_file).get(), 1024);
}

template <class Note>
std::optional<Note> PartFolder::read() const {
  const fs::path path = path_ / file_of<Note>.name;
  const Descriptor file = open_afresh(path);
  if (!file && errno == ENOENT) return {};
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw_errno("cannot open " + path.string());
  if (!S_ISREG(status.st_mode)) return {};
  std::pair<std::uint64_t, Note> read;
  try {
    read = decode<decltype(read)>(read_or_throw(file.get(), file_of<Note>.largest, path));
  } catch (const DecodeError&) {
    return {};
  }
  if (read.first > spool_version)
    throw DecodeError(path_.string() + " was written by a later version of Tutti");
  return std::move(read.second);
}

template std::optional<LaunchSpec> PartFolder::read() const;
template std::optional<PartControl> PartFolder::read() const;
template std::optional<ReadyNote> PartFolder::read() const;
template std::optional<StartNote> PartFolder::read() const;
template std::optional<Outcome> PartFolder::read() const;
template std::optional<NodeOrders> PartFolder::read() const;

bool PartFolder::claim(RunClaim wanted) const {
  if (!make_link(run() / "claim", std::string(to_word(wanted))))
    return wanted == RunClaim::withdrawn && claimed() == wanted;
  // The sync is retried here, since a caller that tried again would take its own link for another's.
  if (wanted == RunClaim::taken) retrying([this] { sync_folder(run()); });
  return true;
}

std::optional<RunClaim> PartFolder::claimed() const {
  const std::optional<std::string> word = read_link(run() / "claim");
  if (!word) return {};
  return from_word<RunClaim>(*word).value_or(RunClaim::taken);
}

Descriptor PartFolder::open_wake_pipe() const { return open_file(path_ / "bell", O_RDWR | O_NONBLOCK); }
void PartFolder::wake_shepherd() const { write_all(connect_to_wake_pipe(path_).get(), "!"); }
bool PartFolder::has_listener() const {
  return connect_to_wake_pipe(path_) || (errno != ENXIO && errno != ENOENT);
}

}  // namespace tutti::agent
