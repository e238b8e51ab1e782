// msgpack, one value at a time. Only packing.cpp sees the library, which keeps the codec cheap to compile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/protocol/decode_error.hpp"

namespace tutti::codec {

inline constexpr std::size_t deepest_encoding = 160;

// Decoded containers may take this many bytes of memory for each byte received.
inline constexpr std::size_t most_growth = 48;

using Names = std::span<const std::string_view>;

class Packer {
 public:
  // A member of a structure, with its type erased. One with no `pack` is left out.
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

  // For msgpack.
  void write(const char* bytes, std::size_t count) { bytes_.append(bytes, count); }

 private:
  std::string bytes_;
};

// Gives a document's values in order. Everything throws DecodeError. The bytes must outlive it.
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
  std::size_t word(Names known);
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
  std::size_t afford(std::size_t count, std::size_t size);
  void skip();

  std::string_view bytes_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::size_t allowance_;
  std::string_view field_;  // being read, for messages
};

}  // namespace tutti::codec
