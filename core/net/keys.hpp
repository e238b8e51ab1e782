// The key pairs of ZeroMQ's CURVE encryption, and their files. A key is written as 64 hexadecimal digits,
// which are safe in a shell, unlike ZeroMQ's own Z85 encoding.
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

// Returns the key in lower case and without surrounding space, or nothing if the text is not a key.
std::optional<std::string> parse_key(std::string_view text);

// Creates the file with mode 0600. Throws std::system_error if that fails or the file exists.
void write_key_file(const std::filesystem::path& path, const KeyPair& keys);

// Throws InputError if the file holds no key, or if other accounts have access to it.
KeyPair read_key_file(const std::filesystem::path& path);

// These convert between a key's hexadecimal text and its 32 bytes.
std::string key_bytes(std::string_view key);
std::string key_text(std::string_view bytes);

}  // namespace tutti::net
