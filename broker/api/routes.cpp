#include "broker/api/routes.hpp"

#include <algorithm>

#include "broker/api/openapi.hpp"
#include "core/formats/file.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/text.hpp"

namespace tutti::api {
namespace {

// The one parameter that may hold slashes.
constexpr std::string_view rest_of_path = "{path}";

Route::Kind kind_of(const Value& schema) {
  if (schema.find("items") != nullptr) return Route::Kind::list;
  return schema.find("type") != nullptr && schema.at("type").text == "boolean" ? Route::Kind::flag
                                                                               : Route::Kind::text;
}

Route route_of(const Value& document, const Value& path, const Value& operation) {
  Route route{.operation = operation.at("operationId").as_text(), .method = operation.key};
  std::ranges::transform(route.method, route.method.begin(),
                         [](char letter) { return std::toupper(letter); });
  for (const std::string_view segment : split(path.key, '/')) route.path.emplace_back(segment);
  route.changes_nothing = route.method == "GET" || operation.find("x-changes-nothing") != nullptr;
  if (const Value* parameters = operation.find("parameters")) {
    for (const Value& entry : parameters->as_list()) {
      const Value parameter = resolved(document, entry);
      if (parameter.at("in").text == "query")
        route.query[parameter.at("name").text] = kind_of(parameter.at("schema"));
    }
  }
  if (operation.find("requestBody") == nullptr) return route;
  const Value body = resolved(document, operation.at("requestBody"));
  const Value* json = body.at("content").find("application/json");
  if (const Value* options = json != nullptr ? json->at("schema").find("properties") : nullptr) {
    for (const Value& option : options->as_map()) route.body[option.key] = kind_of(option);
  }
  route.reads_own_body = route.body.empty();
  return route;
}

std::optional<std::vector<std::string>> operands_of(const Route& route,
                                                    std::span<const std::string> segments) {
  const bool takes_rest = route.path.back() == rest_of_path;
  if (takes_rest ? segments.size() < route.path.size() : segments.size() != route.path.size())
    return std::nullopt;
  std::vector<std::string> operands;
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (index >= route.path.size()) {
      operands.back() += '/' + segments[index];
    } else if (route.path[index].starts_with('{') && !segments[index].empty()) {
      operands.push_back(segments[index]);
    } else if (route.path[index] != segments[index]) {
      return std::nullopt;
    }
  }
  return operands;
}

void add_option(const Route::Parameters& known, const Value& given, Arguments& arguments) {
  std::string name = given.key;
  std::ranges::replace(name, '_', '-');
  const auto found = known.find(name);
  if (found == known.end()) {
    std::vector<std::string_view> names;
    for (const auto& [each, kind] : known) names.push_back(each);
    throw InputError(fmt::format("{} is not known here; {}", excerpt(given.key),
                                 names.empty() ? "leave it out" : suggestion(name, names)));
  }
  if (given.is_null() || (found->second == Route::Kind::flag && !given.as_bool())) return;
  std::ranges::move(given.as_texts(), std::back_inserter(arguments.options[name]));
  arguments.spellings[name] = given.key;
  if (arguments.options[name].empty()) throw InputError(excerpt(given.key) + " is an empty list");
  if (arguments.options[name].size() > 1 && found->second == Route::Kind::text)
    throw InputError(excerpt(given.key) + " takes only one value");
}

}  // namespace

void Route::read_query(const http::Fields& given, Arguments& arguments) const {
  for (const auto& [name, text] : given) {
    Value value = option_value(name, name, text);
    if (const auto found = query.find(name); found != query.end() && found->second == Kind::flag)
      value.text = text.empty() || text == "1" ? "true" : text == "0" ? "false" : text;
    // A time such as +2h that was typed into a URL arrives with a space for its sign.
    if (text.starts_with(' ') &&
        (name == "start" || name == "end" || name == "not-before" || name == "deadline"))
      value.text[0] = '+';
    add_option(query, value, arguments);
  }
}

// Some clients send {} with every request that could have a body.
void Route::read_body(std::string_view given, Arguments& arguments) const {
  given = trimmed(without_byte_order_mark(given));
  if (given.empty() || (given.starts_with('{') && trimmed(given.substr(1)) == "}")) return;
  if (body.empty()) throw InputError("this route takes no body; give its options in the query");
  const Value options = load_json(given, "the body");
  for (const Value& member : options.as_map()) add_option(body, member, arguments);
}

Routes::Routes() {
  const Value document = openapi_document();
  document_ = to_json(document) + '\n';
  for (const Value& path : document.at("paths").as_map()) {
    for (const Value& operation : path.as_map()) {
      if (operation.key != "parameters") routes_.push_back(route_of(document, path, operation));
    }
  }
}

const Route& Routes::find(const http::Request& request, Arguments& arguments) const {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(request.path, '/'))
    segments.push_back(http::percent_decoded(segment));
  std::string allowed;
  for (const Route& route : routes_) {
    auto operands = operands_of(route, segments);
    if (!operands) continue;
    if (route.method == (request.only_reads() ? "GET" : request.method)) {
      arguments.operands = *std::move(operands);
      return route;
    }
    allowed += (allowed.empty() ? "" : ", ") + route.method;
  }
  if (allowed.empty()) throw http::Problem(404, "there is no such route; /v1/openapi.json lists them");
  throw http::Problem(405, "this route takes only " + allowed, {{"Allow", allowed}});
}

}  // namespace tutti::api
