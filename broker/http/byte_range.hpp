// Answers a request for a range of bytes, as in RFC 9110.
#pragma once

#include <cstdint>
#include <optional>

#include "broker/http/message.hpp"

namespace tutti::http {

struct ByteRange {
  std::int64_t from = 0;
  std::int64_t to = 0;  // one past the last byte

  [[nodiscard]] std::int64_t length() const { return to - from; }
  bool operator==(const ByteRange&) const = default;
};

// The one range that the request asks for, of `size` bytes. Nothing means all, and is also the answer to
// several ranges or a malformed one. Throws Problem if the range lies past the end.
std::optional<ByteRange> requested_range(const Request& request, std::int64_t size);

// The head of a response with those bytes.
Response bytes_response(const std::optional<ByteRange>& range, std::int64_t size);

}  // namespace tutti::http
