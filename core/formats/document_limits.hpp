// The checks that the YAML, JSON and TOML loaders share: limits on a document's size and depth,
// and no repeated keys.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "core/formats/value.hpp"
#include "core/model/text.hpp"

namespace tutti {

class DocumentSizeLimit {
 public:
  // Counts one value, without its items. Throws InputError once the document is over a limit.
  void add_value(const Value& value, std::size_t depth) {
    bytes_ += value.key.size() + value.text.size();
    if (depth > max_nesting_depth) value.fail(fmt::format("nested more than {} deep", max_nesting_depth));
    if (++values_ > max_document_values || bytes_ > max_bytes) {
      value.fail(fmt::format("too large: the limits are {} values and 32 MiB of text, with aliases expanded",
                             max_document_values));
    }
  }

 private:
  static constexpr std::size_t max_bytes = std::size_t{32} << 20;

  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

inline void refuse_repeated_keys(const Value& map) {
  std::vector<const Value*> members;
  members.reserve(map.items.size());
  for (const auto& member : map.items) members.push_back(&member);
  std::ranges::sort(members, {}, &Value::key);
  const auto repeat = std::ranges::adjacent_find(members, {}, &Value::key);
  if (repeat == members.end()) return;
  const Value& later = *std::max(repeat[0], repeat[1]);
  later.fail(fmt::format("the key {} appears twice; keep one", excerpt(later.key)));
}

}  // namespace tutti
