// Reads signed JSON Web Tokens (RFC 7519), and checks them against an issuer's public keys (RFC 7517).
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

struct evp_pkey_st;

namespace tutti::auth {

// Its message says why, for the token's bearer.
class InvalidToken : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Jwt {
  // Throws InvalidToken unless the token is well formed, and names an algorithm that has public keys.
  explicit Jwt(std::string_view text);

  std::string algorithm;
  std::string key_id;  // may be empty
  Value claims;        // not to be believed before a KeySet has verified the token
  std::string signed_text;
  std::string signature;
};

class KeySet {
 public:
  // Leaves out the keys that are not for signing, or are of an unknown kind, or weak. Throws InputError.
  explicit KeySet(const Value& document);

  [[nodiscard]] bool verifies(const Jwt& token) const;

 private:
  struct Key {
    std::string id;
    std::string kind;       // "RSA", or a curve's name
    std::string algorithm;  // the only one that it may be used with, if not empty
    std::shared_ptr<evp_pkey_st> key;
  };

  std::vector<Key> keys_;
};

}  // namespace tutti::auth
