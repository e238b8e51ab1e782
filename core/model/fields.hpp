// Lets a value name its members, so that the codec can carry it without msgpack appearing in its header.
// These names are the wire and store formats: a released one is never renamed or given another meaning.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <tuple>

#define TUTTI_FIELDS(...)                                       \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  [[nodiscard]] auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }

// Lets members be renamed in C++ while they keep their released names: TUTTI_WIRE_NAMES({"parts", "pieces"}).
#define TUTTI_WIRE_NAMES(...) \
  static constexpr auto wire_names = std::to_array<::tutti::WireName>({__VA_ARGS__});

// Names an alternative of a variant.
#define TUTTI_TAG(name) static constexpr std::string_view tag = name;

namespace tutti {

struct WireName {
  std::string_view member;
  std::string_view on_wire;
};

// An enum travels and prints as a word once `words(Enum)` lists them in order.
template <class Enum>
concept Worded = requires(Enum value) { words(value); };

template <class... Words>
constexpr auto word_list(Words... each) {
  return std::array<std::string_view, sizeof...(each)>{each...};
}

template <Worded Enum>
constexpr std::string_view to_word(Enum value) {
  return words(value)[static_cast<std::size_t>(value)];
}

template <Worded Enum>
constexpr std::optional<Enum> from_word(std::string_view word) {
  constexpr auto known = words(Enum{});
  for (std::size_t index = 0; index < known.size(); ++index) {
    if (known[index] == word) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

}  // namespace tutti
