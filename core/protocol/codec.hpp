// The msgpack encoding of any value that names its members, for messages, stores and spool files.
//
//   structure   a map by field name. Unknown keys are ignored and missing ones keep their defaults, so
//               a field can be added without a new version. Empty members whose default is empty are left
//               out.
//   variant     a map of one pair, from the alternative's tag to its value
//   enum        its word if it has words, else its number. Only an OpenEnum takes a word that is not known.
//   time        its count, since the epoch for a point
//   optional    nil, or the value
//   container   a list or a map; a pair is a list of two
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/model/fields.hpp"
#include "core/model/open_enum.hpp"
#include "core/model/time.hpp"
#include "core/protocol/packing.hpp"

namespace tutti::codec {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
concept Structure = requires { T::field_names; };
template <class T>
concept Mapping = requires { typename T::mapped_type; };

template <std::size_t Count>
constexpr auto split_names(std::string_view list) {
  static_assert(Count <= 64, "the unpacker notes the fields that it has seen in one word");
  std::array<std::string_view, Count> names;
  for (std::string_view& name : names) {
    list.remove_prefix(list.find_first_not_of(", "));
    name = list.substr(0, list.find_first_of(", "));
    list.remove_prefix(name.size());
  }
  return names;
}

// The names under which a structure's fields travel, in their order.
template <Structure T>
inline constexpr auto names_of = [] {
  auto names = split_names<std::tuple_size_v<decltype(std::declval<T&>().fields())>>(T::field_names);
  if constexpr (requires { T::wire_names; }) {
    // If TUTTI_WIRE_NAMES names a member that TUTTI_FIELDS lacks, at() throws, so the code does not compile.
    for (const WireName& name : T::wire_names)
      names.at(std::ranges::find(names, name.member) - names.begin()) = name.on_wire;
  }
  return names;
}();

template <class Variant>
inline constexpr auto tags_of = nullptr;
template <class... Alternatives>
inline constexpr auto tags_of<std::variant<Alternatives...>> = word_list(Alternatives::tag...);

template <class T>
void pack(Packer& out, const T& value);
template <class T>
void unpack(Unpacker& in, T& value);

template <class T>
void pack_erased(Packer& out, const void* value) {
  pack(out, *static_cast<const T*>(value));
}

template <class T>
void unpack_erased(Unpacker& in, void* value) {
  unpack(in, *static_cast<T*>(value));
}

template <class T>
Packer::Field field_to_pack(const T& member, [[maybe_unused]] const T& by_default) {
  if constexpr (is_a<T, std::optional>) {
    if (!member && !by_default) return {};
  } else if constexpr (!Structure<T> && requires { member.empty(); }) {
    if (member.empty() && by_default.empty()) return {};
  }
  return {&member, &pack_erased<T>};
}

template <class T, std::size_t... Index>
void pack_structure(Packer& out, const T& value, std::index_sequence<Index...> /*fields*/) {
  static const T blank{};
  [[maybe_unused]] const auto members = value.fields();
  [[maybe_unused]] const auto defaults = blank.fields();
  const std::array<Packer::Field, sizeof...(Index)> fields{
      field_to_pack(std::get<Index>(members), std::get<Index>(defaults))...};
  out.structure(names_of<T>, fields);
}

template <class... Members, std::size_t... Index>
void unpack_structure(Unpacker& in, Names names, [[maybe_unused]] std::tuple<Members&...> members,
                      std::index_sequence<Index...> /*fields*/) {
  const std::array<Unpacker::Field, sizeof...(Index)> fields{
      Unpacker::Field{&std::get<Index>(members), &unpack_erased<Members>}...};
  in.structure(names, fields);
}

template <class T, std::size_t... Index>
void pack_variant(Packer& out, const T& value, std::index_sequence<Index...> /*alternatives*/) {
  out.map(1);
  out.text(tags_of<T>[value.index()]);
  ((value.index() == Index ? pack(out, *std::get_if<Index>(&value)) : void()), ...);
}

template <class T, std::size_t... Index>
void unpack_variant(Unpacker& in, T& value, std::index_sequence<Index...> /*alternatives*/) {
  if (in.map(0) != 1) in.fail("expected one tag");
  const std::size_t chosen = in.word(tags_of<T>);
  ((chosen == Index ? unpack(in, value.template emplace<Index>()) : void()), ...);
}

// Refuses spans so long that converting one to milliseconds, or adding a few, would wrap.
template <class Span>
Span unpack_span(Unpacker& in) {
  constexpr std::int64_t most = std::ratio_less_v<typename Span::period, std::milli>
                                    ? std::numeric_limits<std::int64_t>::max() / 4
                                    : std::chrono::duration_cast<Span>(2 * forever).count();
  return Span{in.integer(-most, most)};
}

template <class T>
void unpack_container(Unpacker& in, T& container) {
  container.clear();
  if constexpr (Mapping<T>) {
    for (std::size_t left = in.map(sizeof(typename T::value_type)); left > 0; --left) {
      typename T::key_type key{};
      unpack(in, key);
      unpack(in, container[std::move(key)]);
    }
  } else if constexpr (requires { typename T::key_type; }) {
    for (std::size_t left = in.list(sizeof(typename T::value_type)); left > 0; --left) {
      typename T::key_type key{};
      unpack(in, key);
      container.insert(std::move(key));
    }
  } else {
    container.resize(in.list(sizeof(typename T::value_type)));
    for (auto& item : container) unpack(in, item);
  }
}

template <class T>
void pack(Packer& out, const T& value) {
  if constexpr (Structure<T>) {
    pack_structure(out, value, std::make_index_sequence<names_of<T>.size()>{});
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.text(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    out.boolean(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    out.real(value);
  } else if constexpr (std::is_signed_v<T>) {
    out.integer(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    out.natural(value);
  } else if constexpr (is_a<T, OpenEnum>) {
    out.text(value.word());
  } else if constexpr (Worded<T>) {
    out.text(to_word(value));
  } else if constexpr (std::is_enum_v<T>) {
    pack(out, static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (is_a<T, std::chrono::duration>) {
    out.integer(value.count());
  } else if constexpr (is_a<T, std::chrono::time_point>) {
    out.integer(value.time_since_epoch().count());
  } else if constexpr (is_a<T, std::optional>) {
    value ? pack(out, *value) : out.nil();
  } else if constexpr (is_a<T, std::variant>) {
    pack_variant(out, value, std::make_index_sequence<tags_of<T>.size()>{});
  } else if constexpr (is_a<T, std::pair>) {
    out.list(2);
    pack(out, value.first);
    pack(out, value.second);
  } else if constexpr (Mapping<T>) {
    out.map(value.size());
    for (const auto& [key, mapped] : value) {
      pack(out, key);
      pack(out, mapped);
    }
  } else {
    out.list(value.size());
    for (const auto& item : value) pack(out, item);
  }
}

template <class T>
void unpack(Unpacker& in, T& value) {
  if constexpr (Structure<T>) {
    unpack_structure(in, names_of<T>, value.fields(), std::make_index_sequence<names_of<T>.size()>{});
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.text();
  } else if constexpr (std::is_same_v<T, bool>) {
    value = in.boolean();
  } else if constexpr (std::is_floating_point_v<T>) {
    value = in.real();
  } else if constexpr (std::is_signed_v<T>) {
    value = static_cast<T>(in.integer(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else if constexpr (std::is_unsigned_v<T>) {
    value = static_cast<T>(in.natural(std::numeric_limits<T>::max()));
  } else if constexpr (is_a<T, OpenEnum>) {
    value = T::from_wire(std::string(in.text()));
  } else if constexpr (Worded<T>) {
    static constexpr auto known = words(T{});
    value = static_cast<T>(in.word(known));
  } else if constexpr (std::is_enum_v<T>) {
    std::underlying_type_t<T> number{};
    unpack(in, number);
    value = static_cast<T>(number);
  } else if constexpr (is_a<T, std::chrono::duration>) {
    value = unpack_span<T>(in);
  } else if constexpr (is_a<T, std::chrono::time_point>) {
    value = T{unpack_span<typename T::duration>(in)};
  } else if constexpr (is_a<T, std::optional>) {
    in.nil() ? value.reset() : unpack(in, value.emplace());
  } else if constexpr (is_a<T, std::variant>) {
    unpack_variant(in, value, std::make_index_sequence<tags_of<T>.size()>{});
  } else if constexpr (is_a<T, std::pair>) {
    if (in.list(0) != 2) in.fail("expected a pair");
    unpack(in, value.first);
    unpack(in, value.second);
  } else {
    unpack_container(in, value);
  }
}

}  // namespace tutti::codec

namespace tutti {

template <class T>
std::string encode(const T& value) {
  codec::Packer out;
  codec::pack(out, value);
  return out.finish();
}

// Throws DecodeError.
template <class T>
T decode(std::string_view bytes) {
  codec::Unpacker in(bytes);
  T value{};
  codec::unpack(in, value);
  return value;
}

}  // namespace tutti
