#include "core/formats/file.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/model/error.hpp"

namespace tutti {

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const auto unreadable = [&] {
    const auto cause = std::generic_category().message(errno);
    return InputError(fmt::format("{}: cannot read it: {}", path.string(), cause));
  };
  const auto check_size = [&](std::uintmax_t size) {
    if (size <= limit) return;
    throw InputError(fmt::format("{}: the file is larger than the limit of {:g} MiB", path.string(),
                                 static_cast<double>(limit) / mebibyte));
  };

  // Standard input may be a pipe that another account made, which cannot be opened again by name.
  const bool is_standard_input = path == "/dev/stdin";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      is_standard_input ? ::fdopen(::dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"),
      &std::fclose);
  if (!file) throw unreadable();
  std::string text;
  std::error_code has_no_size;
  if (const auto size = std::filesystem::file_size(path, has_no_size); !has_no_size) {
    check_size(size);
    text.reserve(size);
  }
  std::array<char, 1 << 14> block;
  while (const auto count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(text.size() + count);
    text.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw unreadable();

  text.erase(0, text.size() - without_byte_order_mark(text).size());
  return text;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

}  // namespace tutti
