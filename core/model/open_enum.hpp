// An enum whose word arrives in a message or a store, where a newer release may have written one that this
// release does not know. Such a word equals no enumerator, and is passed on unchanged.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "core/model/fields.hpp"

namespace tutti {

template <Worded Enum>
class OpenEnum {
 public:
  // No value at all, which is the empty word.
  OpenEnum() = default;
  OpenEnum(Enum value) : word_(to_word(value)) {}

  static OpenEnum from_wire(std::string word) {
    OpenEnum value;
    value.word_ = std::move(word);
    return value;
  }

  // Returns nothing if the word is empty, or is not known to this release.
  [[nodiscard]] std::optional<Enum> known() const { return from_word<Enum>(word_); }
  [[nodiscard]] const std::string& word() const { return word_; }
  [[nodiscard]] bool empty() const { return word_.empty(); }

  bool operator==(const OpenEnum&) const = default;
  bool operator==(Enum value) const { return word_ == to_word(value); }

 private:
  std::string word_;
};

}  // namespace tutti
