// Writes the JSON that `--json` and the status page give. Times are epoch seconds. A value that is not known
// is null, and so is an empty string.
#pragma once

#include <fmt/core.h>

#include <set>
#include <string>
#include <string_view>

#include "core/formats/json.hpp"
#include "core/protocol/client.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::report {

class JsonObject {
 public:
  template <class T>
  JsonObject& add(std::string_view name, const T& value);

  // Adds each member that the type lists in TUTTI_FIELDS, under its wire name.
  template <codec::Structure T>
  JsonObject& add_fields(const T& value) {
    auto name = codec::names_of<T>.begin();
    std::apply([&](const auto&... field) { (add(*name++, field), ...); }, value.fields());
    return *this;
  }

  void append_to(std::string& json) const { json.append("{").append(members_).append("}"); }

 private:
  std::string members_;
};

// The JSON of these types has other keys than their wire format.
JsonObject to_json_object(const BookingView& booking);
JsonObject to_json_object(const ClusterView& cluster);
JsonObject to_json_object(const DrainView& drain);
JsonObject to_json_object(const Event& event);
JsonObject to_json_object(const LoadView& load);
JsonObject to_json_object(const QueueView& queue);
JsonObject to_json_object(const UsageView& usage);
JsonObject to_json_object(const client::Windows& found);

// Writes a map such as an environment. An empty value stays "" here, because it is known to be empty.
std::string json_of_texts(const std::map<std::string, std::string>& texts);

template <class T>
void append_json(std::string& json, const T& value) {
  if constexpr (std::is_same_v<T, JsonObject>) {
    value.append_to(json);
  } else if constexpr (requires { to_json_object(value); }) {
    to_json_object(value).append_to(json);
  } else if constexpr (codec::Structure<T>) {
    JsonObject().add_fields(value).append_to(json);
  } else if constexpr (codec::is_a<T, std::optional>) {
    value ? append_json(json, *value) : void(json += "null");
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    std::string_view(value).empty() ? void(json += "null") : append_json_string(json, value);
  } else if constexpr (codec::is_a<T, OpenEnum>) {
    append_json(json, value.word());
  } else if constexpr (Worded<T>) {
    append_json_string(json, to_word(value));
  } else if constexpr (codec::is_a<T, std::chrono::time_point>) {
    const auto time = std::chrono::floor<Seconds>(value);
    json += time >= never ? "null" : std::to_string(time.time_since_epoch().count());
  } else if constexpr (codec::is_a<T, std::chrono::duration>) {
    json += fmt::format("{}", std::chrono::duration<double>(value).count());
  } else if constexpr (std::is_same_v<T, std::map<std::string, std::string>>) {
    json += json_of_texts(value);
  } else if constexpr (codec::Mapping<T>) {
    JsonObject object;
    for (const auto& [name, member] : value) object.add(name, member);
    object.append_to(json);
  } else if constexpr (codec::is_a<T, std::vector> || codec::is_a<T, std::set>) {
    json += '[';
    for (const auto& item : value) append_json(&item == &*value.begin() ? json : json += ',', item);
    json += ']';
  } else {
    json += fmt::format("{}", value);
  }
}

template <class T>
JsonObject& JsonObject::add(std::string_view name, const T& value) {
  append_json_string(members_.empty() ? members_ : members_ += ',', name);
  append_json(members_ += ':', value);
  return *this;
}

template <class T>
std::string json_of(const T& value) {
  std::string json;
  append_json(json, value);
  return json;
}

double hours_of(std::int64_t seconds);

}  // namespace tutti::report
