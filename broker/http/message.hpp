// The heads of HTTP requests and responses, and errors in the form of RFC 9457.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/report/json.hpp"

namespace tutti::http {

using Fields = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;  // still percent-encoded, so that it can be split at slashes
  std::string encoded_query;
  Fields query;
  std::map<std::string, std::string, std::less<>> headers;  // by their names in lower case
  std::string peer;                                         // its numeric address
  bool is_encrypted = false;

  // These return an empty text for what is absent.
  [[nodiscard]] std::string_view header(std::string_view name) const;
  [[nodiscard]] std::string_view parameter(std::string_view name) const;
  [[nodiscard]] std::string media_type() const;  // of the body, in lower case

  [[nodiscard]] bool only_reads() const { return method == "GET" || method == "HEAD"; }
  // Whether the client names this type in Accept.
  [[nodiscard]] bool asks_for(std::string_view type) const;
};

struct Response {
  unsigned status = 200;
  std::string_view type = "text/plain; charset=utf-8";
  std::string body;
  Fields headers;
};

template <class T>
Response json_response(const T& value, unsigned status = 200) {
  return {status, "application/json", report::json_of(value) + '\n'};
}

// Thrown to answer a request with an error. The message is for the user.
class Problem : public std::runtime_error {
 public:
  Problem(unsigned status, const std::string& detail, Fields headers = {});

  // Adds a member to the answer, for programs.
  template <class T>
  Problem&& with(std::string_view name, const T& value) && {
    members_.add(name, value);
    return std::move(*this);
  }

  [[nodiscard]] Response response() const;

 private:
  unsigned status_;
  Fields headers_;
  report::JsonObject members_;
};

// A problem that may have passed in a moment: status 429 or 503.
Problem try_later(unsigned status, const std::string& detail);

std::string_view reason_phrase(unsigned status);

std::string percent_decoded(std::string_view text);
Fields parse_query(std::string_view text);
std::string query_text(const Fields& query);

}  // namespace tutti::http
