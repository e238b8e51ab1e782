#include "core/net/base64.hpp"

#include <openssl/evp.h>

#include <algorithm>

#include "core/model/error.hpp"
#include "core/stream/tls.hpp"

namespace tutti::net {

std::string from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  const std::size_t size = padded.size() * 3 / 4;
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  padded.resize((padded.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size(), '\0');
  if (EVP_DecodeBlock(stream::bytes_of(bytes), stream::bytes_of(padded), static_cast<int>(padded.size())) < 0)
    throw InputError("it is not base64");
  return bytes.substr(0, size);
}

}  // namespace tutti::net
