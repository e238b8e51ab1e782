#include "core/net/curl.hpp"

namespace tutti::net {

// Given a length of 0, libcurl would look for a NUL.
std::string percent_encoded(std::string_view text) {
  if (text.empty()) return {};
  return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), &curl_free).get();
}

std::string CurlUrl::get(CURLUPart part) const {
  char* value = nullptr;
  curl_url_get(url_.get(), part, &value, 0);
  return value == nullptr ? "" : CurlText(value, &curl_free).get();
}

void CurlUrl::set(CURLUPart part, const std::string& value) {
  curl_url_set(url_.get(), part, value.c_str(), CURLU_NON_SUPPORT_SCHEME);
}

CurlTransfer::CurlTransfer(const std::string& url) {
  [[maybe_unused]] static const CURLcode is_set_up = curl_global_init(CURL_GLOBAL_DEFAULT);
  handle_.reset(curl_easy_init());
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_ERRORBUFFER, message_.data());
  set(CURLOPT_NOSIGNAL, 1L);
}

}  // namespace tutti::net
