// Reads durations, paths, enums and the like from the values of a job file or a configuration file, and
// refuses unknown keys. An error about a value is an InputError that starts with "FILE:LINE: ".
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

// Refuses a key of the map that is not in `keys`, and suggests the nearest key that is.
void allow_keys(const Value& map, std::span<const std::string_view> keys);
inline void allow_keys(const Value& map, std::initializer_list<std::string_view> keys) {
  allow_keys(map, std::span{keys.begin(), keys.size()});
}

// Runs `action`. If that throws InputError, `place` is put in front of the message.
template <class Action>
auto at_place(const std::string& place, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(place + ": " + error.what());
  }
}

// Returns the result of `parse` on a scalar's text. If `parse` throws InputError, the value's file, line and
// key are put in front of the message.
template <class Parser>
auto parsed(const Value& value, Parser parse) {
  const auto& text = value.as_text();
  try {
    return parse(text);
  } catch (const InputError& error) {
    value.fail(value.key.empty() || value.is_option ? error.what() : value.key + ": " + error.what());
  }
}

Seconds as_duration(const Value& value, BareNumber bare = BareNumber::refused);
// Returns nothing for a limit of zero or infinity, which leaves the duration to the queue.
std::optional<Seconds> as_optional_limit(const Value& value, BareNumber bare = BareNumber::refused);
std::chrono::microseconds as_fine_duration(const Value& value);

// Returns the idset under `key` in its shortest spelling, such as "0-3", or an empty string if
// the key is absent.
std::string idset_in(const Value& map, std::string_view key);

// A relative path is taken from the folder of the file that the value was written in.
std::filesystem::path as_path(const Value& value);

// Returns the index of the text among `choices`, ignoring its letter case. Throws InputError
// if it is not there.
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
