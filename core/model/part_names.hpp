// How the shares of a split part are named.
#pragma once

#include <string>

namespace tutti {

// Whether `name` is the part's own, or that of one of its shares, such as "ocean.0".
inline bool is_share_of(const std::string& name, const std::string& part) {
  return name == part || name.starts_with(part + '.');
}

}  // namespace tutti
