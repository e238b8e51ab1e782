#include "broker/api/openapi.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/json.hpp"
#include "core/formats/yaml.hpp"
#include "core/model/text.hpp"
#include "core/requests/job_flags.hpp"

namespace tutti::api {
namespace {

constexpr const char* openapi_yaml =
#include "openapi.yaml.inc"
    ;
constexpr const char* job_schema_json =
#include "job.schema.json.inc"
    ;

Value& member_of(Value& map, std::string_view key) { return *std::ranges::find(map.items, key, &Value::key); }

void move_references(Value& schema) {
  if (schema.key == "$ref") schema.text.insert(1, "/components/schemas/JobFile");
  for (Value& item : schema.items) move_references(item);
}

// An answer has every member of its schema, if only as null.
void require_all_properties(Value& schema) {
  for (Value& item : schema.items) require_all_properties(item);
  if (!schema.is_map() || schema.find("properties") == nullptr || schema.find("required") != nullptr) return;
  Value required{.kind = Value::Kind::list, .key = "required"};
  for (const Value& property : schema.at("properties").items)
    required.items.push_back({.kind = Value::Kind::scalar, .quoted = true, .text = property.key});
  schema.items.push_back(std::move(required));
}

Value job_file_schema() {
  Value schema = load_json(job_schema_json, "job.schema.json");
  schema.key = "JobFile";
  std::erase_if(schema.items, [](const Value& member) { return member.key == "$schema"; });
  move_references(schema);
  return schema;
}

Value parameter_for(const Option& flag) {
  const char* schema = flag.value.empty()                       ? "{type: boolean}"
                       : flag.help.ends_with("may be repeated") ? "{type: array, items: {type: string}}"
                                                                : "{type: string}";
  return load_yaml(fmt::format("{{name: {0}, in: query, description: As `tutti submit --{0}`., schema: {1}}}",
                               flag.name, schema),
                   "a job's option");
}

// An operation with `x-job-flags` takes every option that overrides a job file, but those that it lists
// there.
void add_job_flags(const Value& document, Value& operation) {
  const Value* marker = operation.is_map() ? operation.find("x-job-flags") : nullptr;
  if (marker == nullptr) return;
  std::vector<std::string> left_out = marker->at("except").as_texts();
  std::vector<Value>& parameters = member_of(operation, "parameters").items;
  for (const Value& own : parameters) left_out.push_back(resolved(document, own).at("name").text);
  for (const Option& flag : job_flags(PartFlags::change, {})) {
    if (std::ranges::count(left_out, flag.name) == 0) parameters.push_back(parameter_for(flag));
  }
  std::erase_if(operation.items, [](const Value& member) { return member.key == "x-job-flags"; });
}

}  // namespace

Value openapi_document() {
  Value document = load_yaml(openapi_yaml, "openapi.yaml");
  Value& schemas = member_of(member_of(document, "components"), "schemas");
  require_all_properties(schemas);
  schemas.items.push_back(job_file_schema());
  for (Value& path : member_of(document, "paths").items) {
    for (Value& operation : path.items) add_job_flags(document, operation);
  }
  return document;
}

Value resolved(const Value& document, const Value& object) {
  const Value* reference = object.find("$ref");
  if (reference == nullptr) return object;
  const Value* target = &document;
  for (const std::string_view key : split(std::string_view(reference->text).substr(2), '/'))
    target = &target->at(key);
  return *target;
}

}  // namespace tutti::api
