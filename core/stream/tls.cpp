#include "core/stream/tls.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include <cstring>
#include <system_error>

#include "core/model/error.hpp"
#include "core/stream/stream.hpp"

namespace tutti::stream {
namespace {

constexpr std::size_t key_size = 32;

// A client trusts no certificate, so a server that lacks the key cannot finish the handshake with one.
SSL_CTX* context() {
  static SSL_CTX* const shared = [] {
    set_up_openssl();
    SSL_CTX* made = SSL_CTX_new(TLS_method());
    if (made == nullptr) throw std::runtime_error("cannot set TLS up");
    SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_num_tickets(made, 0);
    SSL_CTX_set_verify(made, SSL_VERIFY_PEER, nullptr);
    return made;
  }();
  return shared;
}

unsigned copy_key(const std::string& key, unsigned char* into, unsigned room) {
  if (key.size() > room) return 0;
  std::copy_n(bytes_of(std::string_view(key)), key.size(), into);
  return static_cast<unsigned>(key.size());
}

}  // namespace

// The host's configuration is for its own version of OpenSSL, which may not be the one that is linked in
// here.
void set_up_openssl() { OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr); }

std::optional<std::string> shared_key(std::string_view secret_key, std::string_view public_key) {
  using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
  set_up_openssl();
  const Key own(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, bytes_of(secret_key), secret_key.size()),
      &EVP_PKEY_free);
  const Key other(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, bytes_of(public_key), public_key.size()),
      &EVP_PKEY_free);
  if (!own || !other) return std::nullopt;
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> exchange(
      EVP_PKEY_CTX_new(own.get(), nullptr), &EVP_PKEY_CTX_free);
  std::string secret(key_size, '\0');
  std::size_t size = secret.size();
  if (EVP_PKEY_derive_init(exchange.get()) != 1 ||
      EVP_PKEY_derive_set_peer(exchange.get(), other.get()) != 1 ||
      EVP_PKEY_derive(exchange.get(), bytes_of(secret), &size) != 1)
    return std::nullopt;
  return derived_key(secret, "tutti stream 1");
}

std::string derived_key(std::string_view secret, std::string_view purpose) {
  set_up_openssl();
  std::string key(key_size, '\0');
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), bytes_of(purpose), purpose.size(),
           bytes_of(key), nullptr) == nullptr)
    throw std::runtime_error("cannot derive a key");
  return key;
}

std::string random_key() {
  set_up_openssl();
  std::string key(key_size, '\0');
  if (RAND_bytes(bytes_of(key), key_size) != 1) throw std::runtime_error("cannot make a key");
  return key;
}

Certificate::Certificate(const std::filesystem::path& chain, const std::filesystem::path& key) {
  set_up_openssl();
  context_ = {SSL_CTX_new(TLS_server_method()), &SSL_CTX_free};
  SSL_CTX* const made = context_.get();
  SSL_CTX_set_min_proto_version(made, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(made, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(made, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(made, SSL_MODE_RELEASE_BUFFERS);
  // Otherwise OpenSSL would ask for a password on the terminal.
  SSL_CTX_set_default_passwd_cb(made, [](char*, int, int, void*) { return 0; });

  const auto require = [](int result, const std::filesystem::path& file, std::string_view what) {
    const unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (result == 1) return;
    throw InputError(ERR_SYSTEM_ERROR(error)
                         ? fmt::format("cannot read {}: {}", file.string(),
                                       std::generic_category().message(ERR_GET_REASON(error)))
                         : fmt::format("{} must hold {}", file.string(), what));
  };
  ERR_clear_error();
  require(SSL_CTX_use_certificate_chain_file(made, chain.c_str()), chain,
          "a certificate in PEM, followed by those that signed it");
  const std::string its_key = fmt::format("the key of {}, in PEM and with no password", chain.string());
  require(SSL_CTX_use_PrivateKey_file(made, key.c_str(), SSL_FILETYPE_PEM), key, its_key);
  require(SSL_CTX_check_private_key(made), key, its_key);
}

struct Tls::State {
  explicit State(SSL_CTX* settings = context()) : ssl(SSL_new(settings), &SSL_free) {
    SSL_set_bio(ssl.get(), incoming, outgoing);
    SSL_set_app_data(ssl.get(), this);
  }
  static State& of(SSL* ssl) { return *static_cast<State*>(SSL_get_app_data(ssl)); }

  std::unique_ptr<SSL, decltype(&SSL_free)> ssl;
  BIO* incoming = BIO_new(BIO_s_mem());  // `ssl` owns these two
  BIO* outgoing = BIO_new(BIO_s_mem());
  Credentials credentials;
  KeyLookup key_for;
};

Tls::Tls(std::unique_ptr<State> state) : state_(std::move(state)) {}
Tls::Tls(Tls&&) noexcept = default;
Tls::~Tls() = default;

Tls Tls::as_client(Credentials credentials) {
  auto state = std::make_unique<State>();
  state->credentials = std::move(credentials);
  SSL_set_connect_state(state->ssl.get());
  SSL_set_psk_client_callback(state->ssl.get(),
                              [](SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                                 unsigned char* key, unsigned key_room) {
                                const Credentials& own = State::of(ssl).credentials;
                                if (own.identity.size() >= identity_room) return 0U;
                                std::memcpy(identity, own.identity.c_str(), own.identity.size() + 1);
                                return copy_key(own.key, key, key_room);
                              });
  return Tls(std::move(state));
}

Tls Tls::as_server(KeyLookup key_for) {
  auto state = std::make_unique<State>();
  state->key_for = std::move(key_for);
  SSL_set_accept_state(state->ssl.get());
  SSL_set_verify(state->ssl.get(), SSL_VERIFY_NONE, nullptr);
  SSL_set_psk_server_callback(state->ssl.get(),
                              [](SSL* ssl, const char* identity, unsigned char* key, unsigned room) {
                                return copy_key(State::of(ssl).key_for(identity).value_or(""), key, room);
                              });
  return Tls(std::move(state));
}

Tls Tls::as_server(const Certificate& certificate) {
  auto state = std::make_unique<State>(certificate.context_.get());
  SSL_set_accept_state(state->ssl.get());
  return Tls(std::move(state));
}

Tls::Handshake Tls::advance_handshake() {
  SSL* ssl = state_->ssl.get();
  ERR_clear_error();
  const int result = SSL_do_handshake(ssl);
  // OpenSSL counts a handshake with a shared key as a resumed one.
  if (result == 1 && (SSL_session_reused(ssl) == 1 || SSL_get_SSL_CTX(ssl) != context()))
    return Handshake::done;
  return SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ ? Handshake::under_way : Handshake::failed;
}

void Tls::take_records(std::string_view records) {
  BIO_write(state_->incoming, records.data(), static_cast<int>(records.size()));
}

void Tls::give_records(std::string& records) {
  records.resize(BIO_ctrl_pending(state_->outgoing));
  BIO_read(state_->outgoing, records.data(), static_cast<int>(records.size()));
}

std::optional<std::size_t> Tls::decrypt(std::span<char> into) {
  SSL* ssl = state_->ssl.get();
  std::size_t total = 0;
  ERR_clear_error();
  for (std::size_t count = 0; SSL_read_ex(ssl, &into[total], into.size() - total, &count) == 1;) {
    total += count;
    if (total == into.size() || !has_unread()) return total;
  }
  const int error = SSL_get_error(ssl, 0);
  if (total > 0 || error == SSL_ERROR_ZERO_RETURN) return total;
  if (error == SSL_ERROR_WANT_READ) return std::nullopt;
  throw LinkError("the connection carried bytes that cannot be decrypted");
}

void Tls::encrypt(std::string_view bytes) {
  if (SSL_write(state_->ssl.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0)
    throw LinkError("the connection was closed");
}

void Tls::finish() { SSL_shutdown(state_->ssl.get()); }

bool Tls::has_unread() const {
  return SSL_pending(state_->ssl.get()) > 0 || BIO_ctrl_pending(state_->incoming) > 0;
}

}  // namespace tutti::stream
