// Sets of small numbers, 64 to a word: the nodes of a cluster, or the units of a node.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace tutti::match {

using Index = std::uint32_t;
using Mask = std::uint64_t;

inline constexpr Index word_width = 64;

constexpr Index word_of(Index member) { return member / word_width; }
constexpr Mask mask_of(Index member) { return Mask{1} << member % word_width; }
constexpr Index words_for(std::size_t members) {
  return static_cast<Index>((members + word_width - 1) / word_width);
}

// The members of the range [first, end) that lie in one word.
constexpr Mask mask_between(Index word, Index first, Index end) {
  const auto below = [word](Index member) {
    if (word_of(member) == word) return mask_of(member) - 1;
    return word_of(member) > word ? ~Mask{0} : Mask{0};
  };
  return below(end) & ~below(first);
}

// Keeps the `count` lowest of the bits that are set.
constexpr Mask lowest_of(Mask bits, std::int64_t count) {
  if (count >= std::popcount(bits)) return bits;
  Mask rest = bits;
  for (; count > 0; --count) rest &= rest - 1;
  return bits ^ rest;
}

// One word of a set. Iterating gives its members.
struct Word {
  Index index = 0;
  Mask bits = 0;

  [[nodiscard]] Index operator*() const {
    return index * word_width + static_cast<Index>(std::countr_zero(bits));
  }
  void operator++() { bits &= bits - 1; }
  [[nodiscard]] Word begin() const { return *this; }
  [[nodiscard]] Word end() const { return {index, 0}; }
  bool operator==(const Word&) const = default;
};

// A set stored as only its non-empty words, in order.
using SparseBits = std::vector<Word>;

// Adds a member, which must be above all that the set has already.
inline void append(SparseBits& set, Index member) {
  if (set.empty() || set.back().index != word_of(member)) set.push_back({word_of(member), 0});
  set.back().bits |= mask_of(member);
}

// A set of the numbers below a fixed bound. Sets that are combined must have the same bound.
class Bits {
 public:
  Bits() = default;
  explicit Bits(std::size_t bound) : words_(words_for(bound)) {}
  Bits(std::size_t bound, std::span<const Word> members) : Bits(bound) { add(members); }

  [[nodiscard]] Index words() const { return static_cast<Index>(words_.size()); }
  Mask& operator[](Index word) { return words_[word]; }
  Mask operator[](Index word) const { return words_[word]; }

  [[nodiscard]] bool has(Index member) const { return (words_[word_of(member)] & mask_of(member)) != 0; }
  void add(Index member) { words_[word_of(member)] |= mask_of(member); }
  void remove(Index member) { words_[word_of(member)] &= ~mask_of(member); }
  void add_range(Index first, Index end) {
    for (Index word = word_of(first); word < words_for(end); ++word)
      words_[word] |= mask_between(word, first, end);
  }
  void add(std::span<const Word> members) {
    for (const auto& word : members) words_[word.index] |= word.bits;
  }

  [[nodiscard]] bool none() const {
    return std::ranges::all_of(words_, [](Mask bits) { return bits == 0; });
  }
  [[nodiscard]] bool intersects(const Bits& other) const {
    return !std::ranges::equal(words_, other.words_,
                               [](Mask left, Mask right) { return (left & right) == 0; });
  }
  [[nodiscard]] bool has_all(std::span<const Word> members) const {
    return std::ranges::all_of(members,
                               [&](const Word& word) { return (word.bits & ~words_[word.index]) == 0; });
  }
  [[nodiscard]] std::int64_t count() const {
    std::int64_t total = 0;
    for (const Mask bits : words_) total += std::popcount(bits);
    return total;
  }

  // Calls `visit` with each member in order, until it returns false.
  template <class Visit>
  void each_while(Visit visit) const {
    for (Index word = 0; word < words(); ++word) {
      for (const Index member : Word{word, words_[word]}) {
        if (!visit(member)) return;
      }
    }
  }

  [[nodiscard]] SparseBits sparse() const {
    SparseBits set;
    for (Index word = 0; word < words(); ++word) {
      if (words_[word] != 0) set.push_back({word, words_[word]});
    }
    return set;
  }

  void keep_lowest(std::int64_t count) {
    for (Mask& bits : words_) {
      bits = count > 0 ? lowest_of(bits, count) : 0;
      count -= std::popcount(bits);
    }
  }

  Bits& operator&=(const Bits& other) {
    for (Index word = 0; word < words(); ++word) words_[word] &= other[word];
    return *this;
  }
  Bits& operator|=(const Bits& other) {
    for (Index word = 0; word < words(); ++word) words_[word] |= other[word];
    return *this;
  }
  Bits& operator-=(const Bits& other) {
    for (Index word = 0; word < words(); ++word) words_[word] &= ~other[word];
    return *this;
  }
  friend Bits operator&(Bits left, const Bits& right) { return std::move(left &= right); }
  friend Bits operator-(Bits left, const Bits& right) { return std::move(left -= right); }
  bool operator==(const Bits&) const = default;

 private:
  std::vector<Mask> words_;
};

}  // namespace tutti::match
