// Lets a struct list its members, so that the codec can serialize it without msgpack appearing in its
// header. The listed names are the wire and store formats, so a released name is never changed or
// given another meaning.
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

// Gives a struct the tag that identifies it on the wire when it is an alternative of a variant.
#define TUTTI_TAG(name) static constexpr std::string_view tag = name;

namespace tutti {

struct WireName {
  std::string_view member;
  std::string_view on_wire;
};

// An enum is serialized and printed as a word once a function `words(Enum)` lists its words, in the
// order of its enumerators.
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
