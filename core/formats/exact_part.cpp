#include "core/formats/exact_part.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/formats/json.hpp"
#include "core/protocol/codec.hpp"

namespace tutti {
namespace {

nlohmann::json fields_of(const PartSpec& part) { return nlohmann::json::from_msgpack(encode(part)); }

nlohmann::json merge_patch_between(const nlohmann::json& from, const nlohmann::json& to) {
  if (!from.is_object() || !to.is_object()) return to;
  auto patch = nlohmann::json::object();
  for (const auto& member : from.items()) {
    if (!to.contains(member.key())) patch[member.key()] = nullptr;
  }
  for (const auto& member : to.items()) {
    const nlohmann::json before = from.value(member.key(), nlohmann::json());
    if (before != member.value()) patch[member.key()] = merge_patch_between(before, member.value());
  }
  return patch;
}

}  // namespace

PartSpec with_exact_fields(const PartSpec& part, const Value& exact) try {
  nlohmann::json fields = fields_of(part);
  fields.merge_patch(nlohmann::json::parse(to_json(exact)));
  std::string bytes;
  nlohmann::json::to_msgpack(fields, bytes);
  return decode<PartSpec>(bytes);
} catch (const std::exception& error) {
  exact.fail(fmt::format("exact is not as `tutti show --spec` wrote it: {}", error.what()));
}

Value exact_fields(const PartSpec& part, const PartSpec& wanted) {
  const nlohmann::json patch = merge_patch_between(fields_of(part), fields_of(wanted));
  return load_json(patch.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), "exact");
}

}  // namespace tutti
