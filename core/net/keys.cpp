#include "core/net/keys.hpp"

#include <fmt/core.h>
#include <zmq.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <cstdint>

#include "core/formats/file.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/process/files.hpp"

namespace tutti::net {
namespace {

constexpr std::size_t key_size = 32;
using Z85 = std::array<char, 41>;

std::string from_z85(const Z85& key) {
  std::string bytes(key_size, '\0');
  zmq_z85_decode(reinterpret_cast<std::uint8_t*>(bytes.data()), key.data());
  return key_text(bytes);
}

KeyPair with_public_key(const std::string& secret_key) {
  Z85 secret{};
  Z85 derived{};
  zmq_z85_encode(secret.data(), reinterpret_cast<const std::uint8_t*>(key_bytes(secret_key).data()),
                 key_size);
  if (zmq_curve_public(derived.data(), secret.data()) != 0) throw_errno("cannot derive a CURVE key");
  return {from_z85(derived), secret_key};
}

}  // namespace

std::string key_bytes(std::string_view key) { return boost::algorithm::unhex(std::string(key)); }
std::string key_text(std::string_view bytes) { return boost::algorithm::hex_lower(std::string(bytes)); }

KeyPair generate_keys() {
  Z85 public_key{};
  Z85 secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) throw_errno("cannot make a CURVE key");
  return {from_z85(public_key), from_z85(secret_key)};
}

std::optional<std::string> parse_key(std::string_view text) {
  std::string key = lower_case(trimmed(text));
  if (key.size() != 2 * key_size || key.find_first_not_of("0123456789abcdef") != std::string::npos) return {};
  return key;
}

void write_key_file(const std::filesystem::path& path, const KeyPair& keys) {
  create_file(path,
              fmt::format("# A private key of Tutti's: keep it on this host. Its public key is\n# {}\n{}\n",
                          keys.public_key, keys.secret_key),
              0600);
}

KeyPair read_key_file(const std::filesystem::path& path) {
  using std::filesystem::perms;
  const std::string text = read_file(path, 4096);
  if ((std::filesystem::status(path).permissions() & (perms::group_all | perms::others_all)) != perms::none) {
    throw InputError(
        fmt::format("{0}: others can reach this private key; run: chmod 600 {0}", path.string()));
  }
  for (const std::string_view line : split(text, '\n')) {
    if (const auto secret_key = parse_key(line)) return with_public_key(*secret_key);
  }
  throw InputError(fmt::format("{}: no private key here; 'tutti join' makes a new one", path.string()));
}

}  // namespace tutti::net
