// Writes and reads msgpack, one value at a time. Only packing.cpp includes the msgpack library, which keeps
// the codec cheap to compile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/protocol/decode_error.hpp"

namespace tutti::codec {

inline constexpr std::size_t deepest_encoding = 160;

// Decoded containers may take this many bytes of memory for each byte received.
inline constexpr std::size_t most_growth = 48;

using Names = std::span<const std::string_view>;

class Packer {
 public:
  // A member of a structure, with its type erased. A field with no `pack` is left out.
  struct Field {
    const void* member;
    void (*pack)(Packer&, const void*);
  };

  void nil();
  void boolean(bool value);
  void integer(std::int64_t value);
  void natural(std::uint64_t value);
  void real(double value);
  void text(std::string_view value);
  void list(std::size_t items);
  void map(std::size_t pairs);
  void structure(Names names, std::span<const Field> fields);

  [[nodiscard]] std::string finish() { return std::move(bytes_); }

  // The msgpack library calls this with its output.
  void write(const char* bytes, std::size_t count) { bytes_.append(bytes, count); }

 private:
  std::string bytes_;
};

// Reads a document's values in order. The bytes must outlive the object, and every function may throw
// DecodeError if they do not hold what is asked for.
class Unpacker {
 public:
  struct Field {
    void* member;
    void (*unpack)(Unpacker&, void*);
  };

  explicit Unpacker(std::string_view bytes);

  // Takes the next value only if it is nil.
  bool nil();
  bool boolean();
  std::int64_t integer(std::int64_t min, std::int64_t max);
  std::uint64_t natural(std::uint64_t max);
  double real();
  std::string_view text();
  // Returns the index of the next text among `known`.
  std::size_t word(Names known);
  // These two return the number of items or pairs that follow. The size that one takes in memory is charged
  // to a budget, so that a short message cannot make the reader allocate a great deal.
  std::size_t list(std::size_t item_size);
  std::size_t map(std::size_t pair_size);
  void structure(Names names, std::span<const Field> fields);

  [[noreturn]] void fail(std::string_view what) const;

 private:
  enum class Kind : std::uint8_t { nil, boolean, natural, negative, real, text, list, map };
  struct Token {
    Kind kind;
    std::uint32_t size;  // bytes, items or pairs
    std::uint64_t bits;  // the number, or the text's offset
  };
  class Scanner;

  const Token& take(Kind kind, std::string_view expected);
  std::size_t charge_memory(std::size_t count, std::size_t size);
  void skip();

  std::string_view bytes_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::size_t memory_budget_;
  std::string_view field_;  // the field that is being read, for error messages
};

}  // namespace tutti::codec
