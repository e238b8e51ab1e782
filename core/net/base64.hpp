// Reads base64.
#pragma once

#include <string>
#include <string_view>

namespace tutti::net {

// Takes the alphabet for URLs too, and text without its padding. Throws InputError.
std::string from_base64(std::string_view text);

}  // namespace tutti::net
