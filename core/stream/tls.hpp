// TLS with no I/O of its own: version 1.3 between two sides that share a key, or a server with a certificate.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct ssl_ctx_st;

namespace tutti::stream {

// Call this before any other use of OpenSSL.
void set_up_openssl();

// A text as OpenSSL's functions take it.
inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// The identity travels unencrypted, and tells the server which key the client has.
struct Credentials {
  std::string identity;
  std::string key;
};

// The key that two members share, from the bytes of their CURVE keys. Each side gives its own secret key.
// Nothing if `public_key` is not a usable key.
std::optional<std::string> shared_key(std::string_view secret_key, std::string_view public_key);

// A key for one purpose, which does not reveal `secret`.
std::string derived_key(std::string_view secret, std::string_view purpose);
std::string random_key();

// The first byte that a TLS client sends.
inline constexpr char tls_handshake_byte = 0x16;

// A server's chain of certificates and its secret key. Copies are cheap.
class Certificate {
 public:
  // Both files are PEM, and may be the same. Throws InputError.
  Certificate(const std::filesystem::path& chain, const std::filesystem::path& key);

 private:
  friend class Tls;
  std::shared_ptr<ssl_ctx_st> context_;
};

class Tls {
 public:
  using KeyLookup = std::function<std::optional<std::string>(const std::string& identity)>;
  enum class Handshake { under_way, done, failed };

  static Tls as_client(Credentials credentials);
  static Tls as_server(KeyLookup key_for);
  // For HTTPS, so the client is not authenticated, and may have TLS 1.2.
  static Tls as_server(const Certificate& certificate);
  Tls(Tls&& other) noexcept;
  ~Tls();

  Handshake advance_handshake();

  // Records are the encrypted bytes, as they come from the peer or must go to it.
  void take_records(std::string_view records);
  void give_records(std::string& records);

  // Returns nothing if more records are needed, and 0 once the peer has finished. Throws LinkError.
  std::optional<std::size_t> decrypt(std::span<char> into);
  void encrypt(std::string_view bytes);
  void finish();
  [[nodiscard]] bool has_unread() const;

 private:
  struct State;
  explicit Tls(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace tutti::stream
