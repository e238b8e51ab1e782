#include "broker/http/message.hpp"

#include <algorithm>
#include <boost/beast/http/status.hpp>

#include "core/model/text.hpp"
#include "core/net/curl.hpp"

namespace tutti::http {
namespace {

using net::CurlText;
using net::percent_encoded;

}  // namespace

std::string_view Request::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view{} : found->second;
}

std::string_view Request::parameter(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &Fields::value_type::first);
  return found == query.end() ? std::string_view{} : found->second;
}

std::string Request::media_type() const {
  const std::string_view type = header("content-type");
  return lower_case(trimmed(type.substr(0, type.find(';'))));
}

bool Request::asks_for(std::string_view type) const {
  return lower_case(header("accept")).find(type) != std::string::npos;
}

Problem::Problem(unsigned status, const std::string& detail, Fields headers)
    : std::runtime_error(detail), status_(status), headers_(std::move(headers)) {
  members_.add("type", "about:blank")
      .add("title", reason_phrase(status))
      .add("status", status)
      .add("detail", detail);
}

Response Problem::response() const {
  return {status_, "application/problem+json", report::json_of(members_) + '\n', headers_};
}

Problem try_later(unsigned status, const std::string& detail) {
  return {status, detail, {{"Retry-After", "1"}}};
}

std::string_view reason_phrase(unsigned status) {
  const auto phrase = boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
  return {phrase.data(), phrase.size()};
}

std::string percent_decoded(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size),
                         &curl_free);
  return {decoded.get(), static_cast<std::size_t>(size)};
}

Fields parse_query(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  Fields query;
  for (const std::string_view pair : split(spaced, '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    if (!pair.empty())
      query.emplace_back(percent_decoded(pair.substr(0, equals)),
                         percent_decoded(pair.substr(std::min(equals + 1, pair.size()))));
  }
  return query;
}

std::string query_text(const Fields& query) {
  std::string text;
  for (const auto& [name, value] : query)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", percent_encoded(name), percent_encoded(value));
  return text;
}

}  // namespace tutti::http
