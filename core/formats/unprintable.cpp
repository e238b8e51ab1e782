#include "core/formats/unprintable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/locale/encoding_utf.hpp>

#include "core/model/text.hpp"

namespace tutti {
namespace {

std::string json_escape_of(std::string_view character) {
  std::string escape;
  for (const char16_t unit : boost::locale::conv::utf_to_utf<char16_t>(std::string(character)))
    escape += fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
  return escape;
}

}  // namespace

// Outside its strings, JSON has only printable ASCII and white space, so there is no need to parse it.
std::string escape_unprintable(std::string_view json) {
  std::string escaped;
  while (!json.empty()) {
    const auto first = static_cast<unsigned char>(json.front());
    const auto character = json.substr(0, std::max(1, std::countl_one(first)));
    if (first <= '~' || printable(character) == character) {
      escaped += character;
    } else {
      escaped += json_escape_of(character);
    }
    json.remove_prefix(character.size());
  }
  return escaped;
}

}  // namespace tutti
