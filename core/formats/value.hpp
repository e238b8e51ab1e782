// A YAML, JSON or TOML document as a tree of values, each of which knows where it was written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

inline constexpr std::size_t max_nesting_depth = 64;
inline constexpr std::size_t max_document_values = 250'000;  // in a document, with its aliases expanded

// The accessors throw InputError, as "ORIGIN:LINE: 'key' must be ...", when the value is of another kind.
struct Value {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  bool quoted = false;       // a scalar that is text whatever it looks like
  bool is_option = false;    // from a command line; `origin` is then the option, as it was typed
  int line = 0;              // from 1; for a member of a map, its key's. 0 if unknown
  std::string key;           // for a member of a map
  std::string text;          // a scalar as written: `010` and `no` are not converted
  std::vector<Value> items;  // a list's items or a map's members, in order
  std::shared_ptr<const std::string> origin;

  [[nodiscard]] bool is_null() const { return kind == Kind::null; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }

  // These look up a member of a map. A member whose value is null counts as absent, so `find` returns
  // nullptr and `at` throws.
  [[nodiscard]] const Value* find(std::string_view name) const;
  [[nodiscard]] const Value& at(std::string_view name) const;

  [[nodiscard]] std::span<const Value> as_map() const;
  [[nodiscard]] std::span<const Value> as_list() const;
  [[nodiscard]] std::span<const Value> as_one_or_more() const;  // a list's items, or else itself
  [[nodiscard]] const std::string& as_text() const;             // any scalar
  [[nodiscard]] std::vector<std::string> as_texts() const;      // a list of scalars, or just one
  [[nodiscard]] bool as_bool() const;                           // true, yes, on or an opposite, in any case
  [[nodiscard]] double as_number() const;                       // finite
  [[nodiscard]] std::int64_t as_integer(std::int64_t min = std::numeric_limits<std::int64_t>::min(),
                                        std::int64_t max = std::numeric_limits<std::int64_t>::max()) const;

  // Returns "ORIGIN:LINE", for error messages.
  [[nodiscard]] std::string place() const;

  // Throws InputError("ORIGIN:LINE: message").
  [[noreturn]] void fail(std::string_view message) const;
};

// Returns a member of a map that the user gave as an option, such as "-N". Errors name the option, not the
// key.
Value option_value(std::string_view option, std::string key, std::string text);

}  // namespace tutti
