// CURVE keys. They are written as 64 hexadecimal digits, which unlike Z85 are safe in a shell.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tutti::net {

struct KeyPair {
  std::string public_key;
  std::string secret_key;
};

KeyPair generate_keys();

// The key in its one spelling (lower case, no space around it), or nothing if the text is not a key.
std::optional<std::string> parse_key(std::string_view text);

// Mode 0600. Throws std::system_error, also if the file exists.
void write_key_file(const std::filesystem::path& path, const KeyPair& keys);

// Throws InputError, also if others may read the file.
KeyPair read_key_file(const std::filesystem::path& path);

// Between a key's text and its 32 bytes.
std::string key_bytes(std::string_view key);
std::string key_text(std::string_view bytes);

}  // namespace tutti::net
