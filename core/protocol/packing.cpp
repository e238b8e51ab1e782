#include "core/protocol/packing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <msgpack/null_visitor.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include "core/model/text.hpp"

namespace tutti::codec {
namespace {

constexpr std::size_t least_memory_budget = 1 << 20;

msgpack::packer<Packer> into(Packer& packer) { return {packer}; }

}  // namespace

void Packer::nil() { into(*this).pack_nil(); }
void Packer::boolean(bool value) { value ? into(*this).pack_true() : into(*this).pack_false(); }
void Packer::integer(std::int64_t value) { into(*this).pack_int64(value); }
void Packer::natural(std::uint64_t value) { into(*this).pack_uint64(value); }
void Packer::real(double value) { into(*this).pack_double(value); }
void Packer::list(std::size_t items) { into(*this).pack_array(static_cast<std::uint32_t>(items)); }
void Packer::map(std::size_t pairs) { into(*this).pack_map(static_cast<std::uint32_t>(pairs)); }

void Packer::text(std::string_view value) {
  into(*this).pack_str(static_cast<std::uint32_t>(value.size()));
  bytes_.append(value);
}

void Packer::structure(Names names, std::span<const Field> fields) {
  std::size_t present = 0;
  for (const Field& field : fields) present += field.pack != nullptr ? 1 : 0;
  map(present);
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (fields[index].pack == nullptr) continue;
    text(names[index]);
    fields[index].pack(*this, fields[index].member);
  }
}

// Unlike msgpack's own tree, a list of tokens grows with what was sent and not with what was announced.
class Unpacker::Scanner : public msgpack::null_visitor {
 public:
  explicit Scanner(Unpacker& owner) : owner_(owner) {}

  bool visit_nil() { return add(Kind::nil, 0, 0); }
  bool visit_boolean(bool value) { return add(Kind::boolean, 0, value ? 1 : 0); }
  bool visit_positive_integer(std::uint64_t value) { return add(Kind::natural, 0, value); }
  bool visit_negative_integer(std::int64_t value) {
    return add(value < 0 ? Kind::negative : Kind::natural, 0, static_cast<std::uint64_t>(value));
  }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) { return add(Kind::real, 0, std::bit_cast<std::uint64_t>(value)); }
  bool visit_str(const char* text, std::uint32_t size) {
    return add(Kind::text, size, size == 0 ? 0 : static_cast<std::uint64_t>(text - owner_.bytes_.data()));
  }
  bool visit_bin(const char* bytes, std::uint32_t size) { return visit_str(bytes, size); }
  static bool visit_ext(const char* /*bytes*/, std::uint32_t /*size*/) { return false; }
  bool start_array(std::uint32_t items) { return open(Kind::list, items); }
  bool start_map(std::uint32_t pairs) { return open(Kind::map, pairs); }
  bool end_array() { return depth_-- > 0; }
  bool end_map() { return depth_-- > 0; }

 private:
  bool add(Kind kind, std::uint32_t size, std::uint64_t bits) {
    owner_.tokens_.push_back({kind, size, bits});
    return true;
  }
  bool open(Kind kind, std::uint32_t size) {
    if (++depth_ > deepest_encoding) owner_.fail("nested too deeply");
    return add(kind, size, 0);
  }

  Unpacker& owner_;
  std::size_t depth_ = 0;
};

Unpacker::Unpacker(std::string_view bytes)
    : bytes_(bytes), memory_budget_(least_memory_budget + most_growth * bytes.size()) {
  tokens_.reserve(std::min<std::size_t>(bytes.size() / 4, 4096));
  Scanner scanner(*this);
  std::size_t used = 0;
  if (!msgpack::parse(bytes.data(), bytes.size(), used, scanner) || used != bytes.size()) {
    fail("not one whole msgpack value");
  }
}

void Unpacker::fail(std::string_view what) const {
  throw DecodeError(field_.empty() ? std::string(what) : fmt::format("field '{}': {}", field_, what));
}

const Unpacker::Token& Unpacker::take(Kind kind, std::string_view expected) {
  if (next_ == tokens_.size() || tokens_[next_].kind != kind) fail(fmt::format("expected {}", expected));
  return tokens_[next_++];
}

bool Unpacker::nil() {
  if (tokens_[next_].kind != Kind::nil) return false;
  ++next_;
  return true;
}

bool Unpacker::boolean() { return take(Kind::boolean, "true or false").bits != 0; }

std::int64_t Unpacker::integer(std::int64_t min, std::int64_t max) {
  if (tokens_[next_].kind != Kind::negative) {
    return static_cast<std::int64_t>(natural(static_cast<std::uint64_t>(max)));
  }
  const auto value = static_cast<std::int64_t>(tokens_[next_++].bits);
  if (value < min) fail("out of range");
  return value;
}

std::uint64_t Unpacker::natural(std::uint64_t max) {
  const std::uint64_t value = take(Kind::natural, "a whole number").bits;
  if (value > max) fail("out of range");
  return value;
}

double Unpacker::real() {
  // msgpack writes 2.0 as an integer.
  switch (tokens_[next_].kind) {
    case Kind::natural:
      return static_cast<double>(tokens_[next_++].bits);
    case Kind::negative:
      return static_cast<double>(static_cast<std::int64_t>(tokens_[next_++].bits));
    default:
      return std::bit_cast<double>(take(Kind::real, "a number").bits);
  }
}

std::string_view Unpacker::text() {
  const Token& token = take(Kind::text, "text");
  return {bytes_.data() + token.bits, token.size};
}

std::size_t Unpacker::word(Names known) {
  const std::string_view given = text();
  const auto found = std::find(known.begin(), known.end(), given);
  if (found == known.end()) fail(fmt::format("unknown word {}", excerpt(given)));
  return static_cast<std::size_t>(found - known.begin());
}

std::size_t Unpacker::charge_memory(std::size_t count, std::size_t size) {
  if (count * size > memory_budget_) fail("too many items for a message of this size");
  memory_budget_ -= count * size;
  return count;
}

std::size_t Unpacker::list(std::size_t item_size) {
  return charge_memory(take(Kind::list, "a list").size, item_size);
}
std::size_t Unpacker::map(std::size_t pair_size) {
  return charge_memory(take(Kind::map, "a map").size, pair_size);
}

void Unpacker::skip() {
  for (std::size_t remaining = 1; remaining > 0; --remaining) {
    const Token& token = tokens_[next_++];
    if (token.kind == Kind::list) remaining += token.size;
    if (token.kind == Kind::map) remaining += 2 * std::size_t{token.size};
  }
}

void Unpacker::structure(Names names, std::span<const Field> fields) {
  const std::string_view outer = field_;
  std::uint64_t seen = 0;
  for (std::size_t left = map(0); left > 0; --left) {
    const auto found = std::find(names.begin(), names.end(), text());
    if (found == names.end()) {
      skip();
      continue;
    }
    const auto index = static_cast<std::size_t>(found - names.begin());
    field_ = *found;
    if ((seen >> index & 1) != 0) fail("given twice");
    seen |= std::uint64_t{1} << index;
    fields[index].unpack(*this, fields[index].member);
    field_ = outer;
  }
}

}  // namespace tutti::codec
