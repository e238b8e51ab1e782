// The routes of the API and the parameters that each takes. They are read from openapi.yaml, so the document
// cannot differ from what is served.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/http/message.hpp"
#include "core/command/command.hpp"
#include "core/formats/value.hpp"

namespace tutti::api {

struct Route {
  enum class Kind { flag, text, list };
  using Parameters = std::map<std::string, Kind, std::less<>>;

  std::string operation;  // its operationId
  std::string method;
  std::vector<std::string> path;  // its segments
  Parameters query;
  Parameters body;              // if that is a JSON object of further options
  bool reads_own_body = false;  // such as a job file or an archive
  bool changes_nothing = false;

  // Both throw InputError.
  void read_query(const http::Fields& given, Arguments& arguments) const;
  void read_body(std::string_view given, Arguments& arguments) const;
};

class Routes {
 public:
  Routes();

  [[nodiscard]] const std::string& document() const { return document_; }
  [[nodiscard]] const std::vector<Route>& all() const { return routes_; }

  // Adds the path's parameters to the operands. Throws http::Problem if there is no such route.
  const Route& find(const http::Request& request, Arguments& arguments) const;

 private:
  std::string document_;
  std::vector<Route> routes_;
};

}  // namespace tutti::api
