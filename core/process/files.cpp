#include "core/process/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <sys/resource.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace tutti {

void throw_errno(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

Descriptor::~Descriptor() {
  const int cause = errno;
  if (number_ >= 0) ::close(number_);
  errno = cause;
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

Descriptor open_file(const std::filesystem::path& path, int flags, mode_t mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_errno("cannot open " + path.string());
  return file;
}

void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::string read_up_to(int descriptor, std::size_t limit) {
  std::string bytes;
  std::array<char, 16384> block;
  while (bytes.size() < limit) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(descriptor, block.data(), std::min(block.size(), limit - bytes.size())));
    if (count <= 0) break;
    bytes.append(block.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

void create_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode) {
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (!write_all(file.get(), bytes) || ::fsync(file.get()) != 0) throw_errno("cannot write " + path.string());
}

void replace_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode) {
  const std::filesystem::path draft = path.string() + ".new";
  std::filesystem::remove(draft);
  create_file(draft, bytes, mode);
  rename_durably(draft, path);
}

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::rename(from, to);
  const Descriptor folder = open_file(std::filesystem::absolute(to).parent_path(), O_RDONLY | O_DIRECTORY);
  if (::fsync(folder.get()) != 0) throw_errno("cannot write " + to.string());
}

}  // namespace tutti
