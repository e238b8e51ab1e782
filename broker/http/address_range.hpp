// A numeric IP address, or a range of them such as 10.1.0.0/16.
#pragma once

#include <bitset>
#include <cstddef>
#include <string_view>

namespace tutti::http {

class AddressRange {
 public:
  // Throws InputError.
  explicit AddressRange(std::string_view text);

  // False for a text that is no address. An IPv4 address may be written in its IPv6 form.
  [[nodiscard]] bool contains(std::string_view address) const;

 private:
  std::bitset<128> first_;
  std::size_t free_bits_ = 0;
};

bool is_loopback(std::string_view address);
bool is_numeric_address(std::string_view text);

}  // namespace tutti::http
