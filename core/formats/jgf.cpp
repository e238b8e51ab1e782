// A graph can have millions of values, so this reads simdjson's own tree instead of building Values.
#include "core/formats/jgf.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/formats/flux_r.hpp"
#include "core/formats/json.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

using Element = simdjson::dom::element;

constexpr std::size_t max_vertices = 2'000'000;

// Returns nothing if the member is absent or null.
template <class Type>
std::optional<Type> member_of(Element object, std::string_view key, std::string_view wanted) {
  Element member;
  if (object[key].get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  Type value{};
  if (member.get(value) != simdjson::SUCCESS) throw InputError(fmt::format("'{}' must be {}", key, wanted));
  return value;
}

std::optional<std::string_view> text_member(Element object, std::string_view key) {
  return member_of<std::string_view>(object, key, "text");
}

std::int64_t integer_member(Element object, std::string_view key, std::int64_t absent) {
  const auto number = member_of<double>(object, key, "a number");
  if (number && std::abs(*number) > static_cast<double>(largest_amount))
    throw InputError(fmt::format("'{}' is too large", key));
  return number ? static_cast<std::int64_t>(*number) : absent;
}

// A vertex's id may be a string or a number.
std::string vertex_key(Element object, std::string_view key) {
  if (std::int64_t number = 0; object[key].get(number) == simdjson::SUCCESS) return std::to_string(number);
  if (const auto text = text_member(object, key)) return std::string(*text);
  throw InputError(fmt::format("'{}' is missing", key));
}

std::string_view containment_path(Element metadata) {
  const auto paths = member_of<Element>(metadata, "paths", "a map");
  return paths ? text_member(*paths, "containment").value_or("") : "";
}

std::vector<std::string> vertex_properties(Element metadata) {
  std::vector<std::string> names;
  const auto properties = member_of<simdjson::dom::object>(metadata, "properties", "a map");
  if (!properties) return names;
  for (const auto property : *properties) names.emplace_back(property.key);
  return names;
}

VertexSpec read_vertex(Element metadata) {
  VertexSpec vertex{.type = lower_case(trimmed(text_member(metadata, "type").value_or(""))),
                    .id = integer_member(metadata, "id", -1),
                    .rank = integer_member(metadata, "rank", -1),
                    .size = integer_member(metadata, "size", 1),
                    .unit = std::string(text_member(metadata, "unit").value_or(""))};
  if (vertex.type.empty()) throw InputError("'type' is missing");
  if (vertex.size < 0) throw InputError("'size' must not be negative");

  const auto path = containment_path(metadata);
  vertex.name = text_member(metadata, "name").value_or(path.substr(path.rfind('/') + 1));
  if (vertex.name.empty()) {
    vertex.name = fmt::format("{}{}", text_member(metadata, "basename").value_or(vertex.type),
                              vertex.id < 0 ? "" : std::to_string(vertex.id));
  }
  if (const NumberedHost numbered(vertex.name); vertex.id < 0 && !numbered.digits.empty())
    vertex.id = numbered.number;
  if (vertex.type == "node") vertex.properties = vertex_properties(metadata);
  return vertex;
}

// Older graphs name each edge by subsystem, and have an `in` edge back for each `contains`.
bool is_containment(Element edge) {
  const auto metadata = member_of<Element>(edge, "metadata", "a map");
  if (!metadata) return true;
  if (const auto subsystem = text_member(*metadata, "subsystem")) return *subsystem == "containment";
  const auto name = member_of<Element>(*metadata, "name", "a map");
  return !name || (name->is_object() && text_member(*name, "containment").value_or("in") != "in");
}

// Calls `read` with each item of a list in the graph, and adds the item's position to any InputError.
template <class Read>
void each_in(Element graph, std::string_view key, Read read) {
  const auto list = member_of<simdjson::dom::array>(graph, key, "a list");
  if (!list) throw InputError(fmt::format("the graph has no '{}'", key));
  std::size_t position = 0;
  try {
    for (const Element item : *list) {
      read(item);
      ++position;
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("graph.{}[{}]: {}", key, position, error.what()));
  }
}

GraphSpec read_graph(Element graph) {
  GraphSpec spec;
  std::unordered_map<std::string, std::size_t> positions;
  each_in(graph, "nodes", [&](Element vertex) {
    if (spec.vertices.size() == max_vertices)
      throw InputError(fmt::format("there are over {} vertices", max_vertices));
    const auto [known, is_new] = positions.try_emplace(vertex_key(vertex, "id"), spec.vertices.size());
    if (!is_new) throw InputError(fmt::format("an earlier vertex has the id {} too", excerpt(known->first)));
    const auto metadata = member_of<Element>(vertex, "metadata", "a map");
    if (!metadata) throw InputError("'metadata' is missing");
    spec.vertices.push_back(read_vertex(*metadata));
  });
  const auto end_of = [&](Element edge, std::string_view end) {
    const auto key = vertex_key(edge, end);
    const auto found = positions.find(key);
    if (found == positions.end()) throw InputError(fmt::format("no vertex has the id {}", excerpt(key)));
    return found->second;
  };
  each_in(graph, "edges", [&](Element edge) {
    if (is_containment(edge)) spec.contains.emplace_back(end_of(edge, "source"), end_of(edge, "target"));
  });
  return spec;
}

// Gives the graph the cluster's host names, properties and lifetime. Returns false if the graph does not have
// exactly the cluster's nodes, or leaves out their cores.
bool adopt_cluster(GraphSpec& graph, const ClusterSpec& cluster) {
  std::map<std::int64_t, const NodeSpec*> unmatched;
  for (const auto& node : cluster.nodes) unmatched[node.rank] = &node;
  for (auto& vertex : graph.vertices) {
    if (vertex.type != "node") continue;
    const auto node = unmatched.extract(vertex.rank);
    if (node.empty()) return false;
    vertex.name = node.mapped()->host;
    vertex.properties.insert(vertex.properties.end(), node.mapped()->properties.begin(),
                             node.mapped()->properties.end());
  }
  graph.lifetime = cluster.lifetime;
  return unmatched.empty() &&
         std::ranges::find(graph.vertices, "core", &VertexSpec::type) != graph.vertices.end();
}

}  // namespace

std::variant<ClusterSpec, GraphSpec> read_json_cluster(std::string_view json, std::string_view origin) {
  const std::string place(origin);
  simdjson::dom::parser parser;
  Element document;
  if (const auto error = parser.parse(json.data(), json.size()).get(document)) {
    // Unlike this parser, load_json() can name the line of the error.
    if (json.size() < max_document_values) load_json(json, origin);
    throw InputError(fmt::format("{}: not valid JSON: {}", origin, simdjson::error_message(error)));
  }
  Element graph;
  if (document["graph"].get(graph) == simdjson::SUCCESS)
    return at_place(place, [&] { return read_graph(graph); });
  Element execution;
  if (document["execution"].get(execution) != simdjson::SUCCESS) {
    throw InputError(fmt::format(
        "{}: this JSON is neither Flux R, which has 'execution', nor JGF, which has 'graph'", origin));
  }
  if (document.at_pointer("/scheduling/graph").get(graph) != simdjson::SUCCESS)
    return read_flux_r_file(json, origin);

  auto cluster = read_flux_r_file(fmt::format(R"({{"execution":{}}})", simdjson::minify(execution)), origin);
  auto spec = at_place(place, [&] { return read_graph(graph); });
  if (adopt_cluster(spec, cluster)) return spec;
  return cluster;
}

}  // namespace tutti
