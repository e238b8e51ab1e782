// What the tests of the store's contract and the tests of single implementations share.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "core/store/store.hpp"

namespace tutti::test {

using Records = std::vector<Record>;
using Migrations = std::vector<Migration>;

inline auto throws_store_error(const char* text) {
  return testing::ThrowsMessage<StoreError>(testing::HasSubstr(text));
}

// The second record's key and body are not text.
inline Records two_records() {
  return {{"job", "1", "first"}, {"job", std::string("\0\xff", 2), std::string(1, '\0')}};
}

// A migration.
inline void rename_kind(Records& records) {
  for (Record& record : records) record.kind = "task";
}

}  // namespace tutti::test
