#include "broker/http/byte_range.hpp"

#include <algorithm>

#include "core/model/text.hpp"

namespace tutti::http {

std::optional<ByteRange> requested_range(const Request& request, std::int64_t size) {
  constexpr std::string_view unit = "bytes=";
  const std::string header = lower_case(request.header("range"));
  // No response has a validator, so no If-Range can match.
  if (!header.starts_with(unit) || !request.header("if-range").empty()) return std::nullopt;
  const auto ends = split(trimmed(std::string_view(header).substr(unit.size())), '-');
  if (ends.size() != 2) return std::nullopt;
  const auto first = parse_digits(ends[0]);
  const auto last = parse_digits(ends[1]);

  ByteRange range{0, size};
  if (first && (last ? first <= last : ends[1].empty())) {
    range = {*first, last && last < size ? *last + 1 : size};
  } else if (last && ends[0].empty()) {
    range.from = size - std::min(*last, size);
  } else {
    return std::nullopt;
  }
  if (range.from < size) return range;
  throw Problem(416, fmt::format("there are only {} bytes", size),
                {{"Content-Range", fmt::format("bytes */{}", size)}});
}

Response bytes_response(const std::optional<ByteRange>& range, std::int64_t size) {
  Response head{range ? 206U : 200U, "application/octet-stream", "", {{"Accept-Ranges", "bytes"}}};
  if (range)
    head.headers.emplace_back("Content-Range",
                              fmt::format("bytes {}-{}/{}", range->from, range->to - 1, size));
  return head;
}

}  // namespace tutti::http
