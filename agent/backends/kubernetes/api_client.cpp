#include "agent/backends/kubernetes/api_client.hpp"

#include <fmt/core.h>

#include "agent/backends/batch/site_command.hpp"
#include "core/formats/timestamps.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/net/curl.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr int unauthorized = 401;
constexpr std::size_t largest_answer = std::size_t{256} << 20;

using CurlList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

CurlList curl_list_of(const std::vector<std::string>& lines) {
  curl_slist* list = nullptr;
  for (const std::string& line : lines) list = curl_slist_append(list, line.c_str());
  return {list, &curl_slist_free_all};
}

std::string message_in(int status, const Json& answer) {
  constexpr std::size_t longest = 500;
  const bool has_one = answer.is_object() && answer.contains("message") && answer["message"].is_string();
  const std::string message = has_one ? answer["message"].get<std::string>().substr(0, longest) : "";
  if (status == unauthorized)
    return "the API server does not accept the agent's credentials; renew those in its kubeconfig or its "
           "service account";
  return has_one ? message : fmt::format("the API server answered with the status {}", status);
}

SiteError::Kind kind_of_status(int status, const std::string& message) {
  using enum SiteError::Kind;
  constexpr int too_many_requests = 429;
  if (status >= 500 || status == unauthorized) return unanswered;
  if (status == too_many_requests || message.find("exceeded quota") != std::string::npos) return transient;
  return status == ApiError::conflict ? refused : final;
}

void set_security(net::CurlTransfer& transfer, ApiEndpoint& endpoint) {
  for (const auto& [option, pem] : {std::pair{CURLOPT_CAINFO_BLOB, &endpoint.authority},
                                    {CURLOPT_SSLCERT_BLOB, &endpoint.credentials.certificate},
                                    {CURLOPT_SSLKEY_BLOB, &endpoint.credentials.key}}) {
    curl_blob blob{pem->data(), pem->size(), CURL_BLOB_COPY};
    if (!pem->empty()) transfer.set(option, &blob);
  }
  if (!endpoint.authority.empty()) transfer.set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  transfer.set(CURLOPT_SSL_VERIFYPEER, endpoint.verifies_server ? 1L : 0L);
  transfer.set(CURLOPT_SSL_VERIFYHOST, endpoint.verifies_server ? 2L : 0L);
  if (!endpoint.proxy.empty()) transfer.set(CURLOPT_PROXY, endpoint.proxy.c_str());
}

}  // namespace

ApiError::ApiError(int its_status, const Json& answer)
    : SiteError(message_in(its_status, answer), kind_of_status(its_status, message_in(its_status, answer))),
      status(its_status) {}

struct ApiClient::Request {
  std::string method;
  std::string path;
  std::string body;
  Seconds timeout{0};
  const std::stop_token& stop;
  std::function<void()> on_open;  // these two are for a watch
  std::function<void(std::string_view)> on_line;

  CURL* handle = nullptr;
  std::string answer;
  std::exception_ptr failure;  // which must not pass through libcurl

  [[nodiscard]] int status() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  static std::size_t take_header(char* /*bytes*/, std::size_t /*one*/, std::size_t count, Request* request) {
    if (request->on_open && request->status() == 200) std::exchange(request->on_open, {})();
    return count;
  }

  static std::size_t take_bytes(char* bytes, std::size_t /*one*/, std::size_t count, Request* request) try {
    std::string& answer = request->answer;
    const std::size_t last = std::string_view(bytes, count).rfind('\n');
    answer.append(bytes, count);
    if (answer.size() > largest_answer) throw SiteError("the API server's answer is too large");
    if (!request->on_line || request->status() != 200 || last == std::string_view::npos) return count;
    const std::size_t end = answer.size() - count + last;
    for (const std::string_view line : split(std::string_view(answer).substr(0, end), '\n'))
      request->on_line(line);
    answer.erase(0, end + 1);
    return count;
  } catch (...) {
    request->failure = std::current_exception();
    return 0;
  }

  static int check_stop(Request* request, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                        curl_off_t /*unused*/) {
    return request->stop.stop_requested() ? 1 : 0;
  }
};

Json ApiClient::call(const std::string& method, const std::string& path, const std::stop_token& stop,
                     const Json& body) {
  // The server would otherwise drop a misspelt field of the pod template in silence.
  Request request{method, method == "POST" ? path + "?fieldValidation=Strict" : path,
                  body.is_null() ? "" : json_text(body), timeout_, stop};
  perform(request);
  Json answer = Json::parse(request.answer, nullptr, false);
  if (!answer.is_object())
    throw SiteError("the API server's answer is not JSON", SiteError::Kind::unanswered);
  return answer;
}

void ApiClient::watch(const std::string& path, Seconds length, const std::stop_token& stop,
                      const std::function<void()>& on_open,
                      const std::function<void(const Json&)>& on_event) {
  Request request{"GET", path, "", length + timeout_, stop, on_open, [&](std::string_view line) {
                    on_event(Json::parse(line));
                  }};
  perform(request);
}

void ApiClient::perform(Request& request) {
  ApiEndpoint target = endpoint(request.stop);
  net::CurlUrl url(target.server);
  const CurlList route = curl_list_of({fmt::format("{}::{}:", target.server_name, url.get(CURLUPART_HOST))});
  if (!target.server_name.empty()) url.set(CURLUPART_HOST, target.server_name);
  std::string base = url.get(CURLUPART_URL);
  if (base.ends_with('/')) base.pop_back();

  net::CurlTransfer transfer(base + request.path);
  request.handle = transfer.handle();
  std::vector<std::string> headers{"Accept: application/json",
                                   "Expect:", "User-Agent: tutti-agent/" TUTTI_VERSION,
                                   request.method == "PATCH" ? "Content-Type: application/merge-patch+json"
                                                             : "Content-Type: application/json"};
  if (const std::string_view token = trimmed(target.credentials.token); !token.empty())
    headers.push_back(fmt::format("Authorization: Bearer {}", token));
  const CurlList header_list = curl_list_of(headers);
  set_security(transfer, target);
  if (!target.server_name.empty()) transfer.set(CURLOPT_CONNECT_TO, route.get());
  if (!request.body.empty()) transfer.set(CURLOPT_POSTFIELDS, request.body.c_str());
  transfer.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  transfer.set(CURLOPT_HTTPHEADER, header_list.get());
  transfer.set(CURLOPT_ACCEPT_ENCODING, "");
  transfer.set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(timeout_.count()));
  transfer.set(CURLOPT_TIMEOUT, static_cast<long>(request.timeout.count()));
  transfer.set(CURLOPT_HEADERFUNCTION, &Request::take_header);
  transfer.set(CURLOPT_WRITEFUNCTION, &Request::take_bytes);
  transfer.set(CURLOPT_XFERINFOFUNCTION, &Request::check_stop);
  transfer.set(CURLOPT_NOPROGRESS, 0L);
  for (const CURLoption data : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA})
    transfer.set(data, &request);

  const CURLcode result = curl_easy_perform(transfer.handle());
  if (request.failure) std::rethrow_exception(request.failure);
  if (result != CURLE_OK) {
    throw SiteError(
        fmt::format("the API server at {} cannot be reached: {}", target.server, transfer.message()),
        SiteError::Kind::unanswered);
  }
  if (request.status() == unauthorized) {
    const std::scoped_lock lock(mutex_);
    plugin_due_ = {};
  }
  if (request.status() >= 300) throw ApiError(request.status(), Json::parse(request.answer, nullptr, false));
}

ApiEndpoint ApiClient::endpoint(const std::stop_token& stop) try {
  ApiEndpoint found = read_api_endpoint(kubeconfig_);
  if (found.plugin.empty()) return found;
  const std::scoped_lock lock(mutex_);
  if (net::wall_clock() >= plugin_due_) {
    found.plugin_env.merge(own_environment());
    const Json status =
        Json::parse(run_site_command({found.plugin, found.plugin_env}, {timeout_, stop})).at("status");
    from_plugin_ = {status.value("token", ""), status.value("clientCertificateData", ""),
                    status.value("clientKeyData", "")};
    const std::string expiry = status.value("expirationTimestamp", "");
    plugin_due_ = expiry.empty() ? never : parse_logged_time(expiry) - timeout_;
  }
  found.credentials = from_plugin_;
  return found;
} catch (const InputError& error) {
  throw SiteError(error.what(), SiteError::Kind::unanswered);
} catch (const Json::exception&) {
  // The message would quote what the plugin printed.
  throw SiteError("the kubeconfig's exec plugin printed no ExecCredential", SiteError::Kind::unanswered);
}

}  // namespace tutti::agent
