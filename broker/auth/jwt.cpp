#include "broker/auth/jwt.hpp"

#include <fmt/core.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>

#include "core/formats/json.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/net/base64.hpp"
#include "core/stream/tls.hpp"

namespace tutti::auth {
namespace {

using stream::bytes_of;

template <auto Free>
struct Freer {
  void operator()(auto* pointer) const { Free(pointer); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freer<Free>>;

struct Algorithm {
  std::string_view name;
  std::string_view key_kind;
  const char* digest;
};

// "none" and the HS family are absent, since anyone could sign with those.
constexpr auto algorithms = std::to_array<Algorithm>({{"RS256", "RSA", "SHA256"},
                                                      {"RS384", "RSA", "SHA384"},
                                                      {"RS512", "RSA", "SHA512"},
                                                      {"PS256", "RSA", "SHA256"},
                                                      {"PS384", "RSA", "SHA384"},
                                                      {"PS512", "RSA", "SHA512"},
                                                      {"ES256", "P-256", "SHA256"},
                                                      {"ES384", "P-384", "SHA384"},
                                                      {"ES512", "P-521", "SHA512"},
                                                      {"EdDSA", "Ed25519", nullptr}});

std::string text_in(const Value& map, std::string_view name) {
  return map.find(name) ? map.at(name).as_text() : "";
}

Owned<BIGNUM, BN_free> number_of(std::string_view bytes) {
  return Owned<BIGNUM, BN_free>(BN_bin2bn(bytes_of(bytes), static_cast<int>(bytes.size()), nullptr));
}

// Null if OpenSSL does not take the key.
std::shared_ptr<EVP_PKEY> public_key_of(const Value& jwk) {
  const auto member = [&](std::string_view name) { return net::from_base64(text_in(jwk, name)); };
  const std::string type = text_in(jwk, "kty");
  const std::string curve = text_in(jwk, "crv");
  const auto modulus = number_of(member("n"));
  const auto exponent = number_of(member("e"));
  const std::string point = type == "EC" ? '\x04' + member("x") + member("y") : member("x");

  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  if (type == "RSA") {
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else {
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  }
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder.get()));
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, (type == "OKP" ? curve : type).c_str(), nullptr));
  EVP_PKEY* key = nullptr;
  if (context && EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return {key, &EVP_PKEY_free};
}

// A token has the two numbers of an ECDSA signature side by side, and OpenSSL wants them in DER.
std::string der_of(std::string_view signature) {
  const std::size_t half = signature.size() / 2;
  const Owned<ECDSA_SIG, ECDSA_SIG_free> numbers(ECDSA_SIG_new());
  ECDSA_SIG_set0(numbers.get(), number_of(signature.substr(0, half)).release(),
                 number_of(signature.substr(half)).release());
  std::string der(i2d_ECDSA_SIG(numbers.get(), nullptr), '\0');
  unsigned char* into = bytes_of(der);
  i2d_ECDSA_SIG(numbers.get(), &into);
  return der;
}

bool is_signed_by(const Jwt& token, const Algorithm& algorithm, EVP_PKEY* key) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  if (EVP_DigestVerifyInit_ex(context.get(), &options, algorithm.digest, nullptr, nullptr, key, nullptr) != 1)
    return false;
  if (algorithm.name.starts_with("PS")) {
    EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
    EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST);
  }
  const std::string signature = algorithm.name.starts_with("ES") ? der_of(token.signature) : token.signature;
  return EVP_DigestVerify(context.get(), bytes_of(signature), signature.size(), bytes_of(token.signed_text),
                          token.signed_text.size()) == 1;
}

}  // namespace

Jwt::Jwt(std::string_view text) try {
  const auto pieces = split(text, '.');
  if (pieces.size() != 3) throw InputError("it must have three parts");
  const Value header = load_json(net::from_base64(pieces[0]), "its header");
  algorithm = header.at("alg").as_text();
  key_id = text_in(header, "kid");
  claims = load_json(net::from_base64(pieces[1]), "its claims");
  signed_text = text.substr(0, text.rfind('.'));
  signature = net::from_base64(pieces[2]);
  if (header.find("crit") != nullptr) throw InputError("it relies on an extension");
  if (std::ranges::count(algorithms, algorithm, &Algorithm::name) == 0)
    throw InputError(fmt::format("its algorithm {} is not accepted", excerpt(algorithm)));
} catch (const InputError& error) {
  throw InvalidToken(fmt::format("the token is neither Tutti's nor a signed JWT: {}", error.what()));
}

KeySet::KeySet(const Value& document) {
  constexpr int least_security_bits = 112;  // RSA with 2048 bits
  stream::set_up_openssl();
  for (const Value& jwk : document.at("keys").as_list()) {
    Key key{text_in(jwk, "kid"), text_in(jwk, text_in(jwk, "kty") == "RSA" ? "kty" : "crv"),
            text_in(jwk, "alg"), public_key_of(jwk)};
    if (key.key && EVP_PKEY_get_security_bits(key.key.get()) >= least_security_bits &&
        text_in(jwk, "use") != "enc")
      keys_.push_back(std::move(key));
  }
}

bool KeySet::verifies(const Jwt& token) const {
  const Algorithm& algorithm = *std::ranges::find(algorithms, token.algorithm, &Algorithm::name);
  return std::ranges::any_of(keys_, [&](const Key& key) {
    return (token.key_id.empty() || token.key_id == key.id) && key.kind == algorithm.key_kind &&
           (key.algorithm.empty() || key.algorithm == algorithm.name) &&
           is_signed_by(token, algorithm, key.key.get());
  });
}

}  // namespace tutti::auth
