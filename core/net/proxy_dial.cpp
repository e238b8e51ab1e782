#include "core/net/proxy_dial.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <memory>

#include "core/net/curl.hpp"

namespace tutti::net {
namespace {

constexpr const char* check_the_setting = "see that proxy has its kind, host and port right";

ProxyFailure failure_of(const CurlTransfer& curl, const std::string& proxy, const std::string& target) {
  long status = 0;
  long socks = 0;
  curl_easy_getinfo(curl.handle(), CURLINFO_HTTP_CONNECTCODE, &status);
  curl_easy_getinfo(curl.handle(), CURLINFO_PROXY_ERROR, &socks);
  const std::string cause = status > 0 ? fmt::format("HTTP status {}", status) : curl.message();
  const auto failure = [&](std::string_view what, std::string remedy, bool refused) {
    return ProxyFailure{fmt::format("the proxy {} {} ({})", proxy, what, cause), std::move(remedy), refused};
  };
  if (status == 401 || status == 407 || socks == CURLPX_NO_AUTH || socks == CURLPX_USER_REJECTED)
    return failure("wants a user and a password that it knows",
                   "put the right USER:PASSWORD@ before its host in proxy, with any @, : or / in them as "
                   "%40, %3A or %2F",
                   true);
  if ((status >= 300 && status < 500) || socks == CURLPX_REPLY_NOT_ALLOWED) {
    return failure("refused to connect to " + target,
                   target.ends_with(":443") ? "ask the site to allow that host"
                                            : "most allow only port 443, so have the broker listen there too",
                   true);
  }
  if (status >= 500 || (socks >= CURLPX_REPLY_ADDRESS_TYPE_NOT_SUPPORTED && socks <= CURLPX_REPLY_UNASSIGNED))
    return failure("could not connect to " + target, "see that the broker runs at that address", false);
  return failure("cannot be used", check_the_setting, false);
}

}  // namespace

std::variant<Descriptor, ProxyFailure> dial_through_proxy(
    const BrokerEndpoint& broker, const std::function<bool(Millis, const ProxyFailure&)>& goes_on) {
  const std::string target = broker.url.substr(std::string_view("tcp://").size());
  CurlTransfer curl("http://" + target);
  curl.set(CURLOPT_PROXY, broker.proxy->url.c_str());
  curl.set(CURLOPT_NOPROXY, "");
  for (const CURLoption on : {CURLOPT_HTTPPROXYTUNNEL, CURLOPT_CONNECT_ONLY, CURLOPT_TCP_KEEPALIVE})
    curl.set(on, 1L);
  const auto close = [&curl](CURLM* all) {
    curl_multi_remove_handle(all, curl.handle());
    curl_multi_cleanup(all);
  };
  const std::unique_ptr<CURLM, decltype(close)> transfers(curl_multi_init(), close);
  curl_multi_add_handle(transfers.get(), curl.handle());

  ProxyFailure slow{fmt::format("the proxy {} has not connected to the broker yet", broker.proxy->name),
                    fmt::format("{}, and that it can reach the broker", check_the_setting), false};
  const auto began = std::chrono::steady_clock::now();
  for (int running = 1; curl_multi_perform(transfers.get(), &running) == CURLM_OK;) {
    if (const CURLMsg* done = curl_multi_info_read(transfers.get(), &running)) {
      if (done->data.result != CURLE_OK) return failure_of(curl, broker.proxy->name, target);
      curl_socket_t socket = CURL_SOCKET_BAD;
      curl_easy_getinfo(curl.handle(), CURLINFO_ACTIVESOCKET, &socket);
      return Descriptor(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    }
    if (!goes_on(std::chrono::floor<Millis>(std::chrono::steady_clock::now() - began), slow)) break;
    curl_multi_poll(transfers.get(), nullptr, 0, 100, nullptr);
  }
  return slow;
}

}  // namespace tutti::net
