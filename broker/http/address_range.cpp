#include "broker/http/address_range.hpp"

#include <arpa/inet.h>

#include <optional>
#include <string>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::http {
namespace {

bool is_ipv6(std::string_view text) { return text.find(':') != std::string_view::npos; }

std::optional<std::bitset<128>> bits_of(std::string_view address) {
  in6_addr parsed{};
  if (::inet_pton(AF_INET6, std::string(is_ipv6(address) ? "" : "::ffff:").append(address).c_str(),
                  &parsed) != 1 ||
      (!is_ipv6(address) && address.find('.') == std::string_view::npos))
    return std::nullopt;
  std::bitset<128> bits;
  for (const std::uint8_t byte : parsed.s6_addr) (bits <<= 8) |= byte;
  return bits;
}

}  // namespace

AddressRange::AddressRange(std::string_view text) {
  text = trimmed(text);
  const std::size_t slash = text.find('/');
  const std::int64_t width = is_ipv6(text) ? 128 : 32;
  const auto first = bits_of(text.substr(0, slash));
  const auto fixed_bits = slash == std::string_view::npos ? width : parse_digits(text.substr(slash + 1));
  if (!first || !fixed_bits || fixed_bits > width)
    throw InputError(excerpt(text) + " is not a numeric address; write it like 10.1.2.3 or 10.1.0.0/16");
  first_ = *first;
  free_bits_ = width - *fixed_bits;
}

bool AddressRange::contains(std::string_view address) const {
  const auto bits = bits_of(address);
  return bits && ((*bits ^ first_) >> free_bits_).none();
}

bool is_loopback(std::string_view address) {
  static const AddressRange version_4("127.0.0.0/8");
  static const AddressRange version_6("::1");
  return version_4.contains(address) || version_6.contains(address);
}

bool is_numeric_address(std::string_view text) { return bits_of(text).has_value(); }

}  // namespace tutti::http
