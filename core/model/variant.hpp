// Asks which kind of value a std::variant holds.
#pragma once

#include <variant>

namespace tutti {

template <class... Kinds>
bool holds_one_of(const auto& variant) {
  return (std::holds_alternative<Kinds>(variant) || ...);
}

}  // namespace tutti
