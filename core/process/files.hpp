// File descriptors, and writing small files safely. Failures throw std::system_error, naming the path.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace tutti {

// Throws "what: " and the text of errno.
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

  // Leads to the same file without passing through the folders above it.
  [[nodiscard]] std::filesystem::path path() const { return "/proc/self/fd/" + std::to_string(number_); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// These are closed on exec.
struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};
Descriptor open_file(const std::filesystem::path& path, int flags, mode_t mode = 0600);

// False, with errno set, if not all could be written.
bool write_all(int descriptor, std::string_view bytes);

// Up to `limit` bytes, or what there is before the end, an error, or a read that would block.
std::string read_up_to(int descriptor, std::size_t limit);

// Makes a file that must not exist yet, and syncs it.
void create_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode);

// Readers see the old contents or the new, also after a power cut.
void replace_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode);

// Renames, and syncs the directory.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace tutti
