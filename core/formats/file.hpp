// Reads a whole input file, up to a size limit.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tutti {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

// Returns the text of a file or a pipe, without a UTF-8 byte order mark. Throws InputError, naming the file,
// if it cannot be read or is longer than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

std::string_view without_byte_order_mark(std::string_view text);

}  // namespace tutti
