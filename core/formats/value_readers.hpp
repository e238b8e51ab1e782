// Reads job files and configuration strictly. Every error is an InputError that starts "FILE:LINE: ".
#pragma once

#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "core/formats/quantities.hpp"
#include "core/formats/value.hpp"
#include "core/model/error.hpp"
#include "core/model/fields.hpp"

namespace tutti {

// Refuses any other key in the map, naming the nearest right one.
void allow_keys(const Value& map, std::span<const std::string_view> keys);
inline void allow_keys(const Value& map, std::initializer_list<std::string_view> keys) {
  allow_keys(map, std::span{keys.begin(), keys.size()});
}

// Runs `action`, and puts the place in front of its complaint.
template <class Action>
auto at_place(const std::string& place, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(place + ": " + error.what());
  }
}

// What `parse` makes of a scalar's text, with the value's place and key added to its complaint.
template <class Parser>
auto parsed(const Value& value, Parser parse) {
  const auto& text = value.as_text();
  try {
    return parse(text);
  } catch (const InputError& error) {
    value.fail(value.key.empty() ? error.what() : value.key + ": " + error.what());
  }
}

Seconds as_duration(const Value& value, BareNumber bare = BareNumber::refused);
std::chrono::microseconds as_fine_duration(const Value& value);

// That member of a map, in its shortest spelling. Empty if it is absent.
std::string idset_in(const Value& map, std::string_view key);

// Relative to the file that the value was written in.
std::filesystem::path as_path(const Value& value);

// Which of the words it is, in any letter case. Throws InputError.
std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices);

template <Worded Enum>
Enum parse_word(std::string_view text) {
  return static_cast<Enum>(parse_choice(text, words(Enum{})));
}

template <Worded Enum>
Enum as_word(const Value& value) {
  return parsed(value, parse_word<Enum>);
}

}  // namespace tutti
