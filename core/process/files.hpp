// Owns file descriptors, and writes small files so that they survive a crash. Failures throw
// std::system_error with the path in the message.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace tutti {

// Throws std::system_error, whose message is `what` followed by the text of errno.
[[noreturn]] void throw_errno(const std::string& what);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

  // A path to the open file that works even without access to the folders above the file.
  [[nodiscard]] std::filesystem::path path() const { return "/proc/self/fd/" + std::to_string(number_); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// The descriptors that Pipe and open_file() make are closed on exec.
struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};
Descriptor open_file(const std::filesystem::path& path, int flags, mode_t mode = 0600);

// Lets this process, and what it starts, open as many descriptors as it may.
void raise_descriptor_limit();

// Returns false, with errno set, if some bytes could not be written.
bool write_all(int descriptor, std::string_view bytes);

// Reads until it has `limit` bytes, or until the end of the file, an error, or a read that would block.
std::string read_up_to(int descriptor, std::size_t limit);

// Makes a file that must not exist yet, and syncs it.
void create_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode);

// Replaces a file atomically: a reader sees the old contents or the new, even after a power cut.
void replace_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode);

// Renames, and syncs the directory.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace tutti
