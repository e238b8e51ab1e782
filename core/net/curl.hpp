// Owners of libcurl's handles.
#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

namespace tutti::net {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

// The text as a name or a value in a URL's query.
std::string percent_encoded(std::string_view text);

// Any scheme will do, also one that libcurl cannot fetch.
class CurlUrl {
 public:
  // A text that is no URL gives one with no parts.
  explicit CurlUrl(const std::string& text) { set(CURLUPART_URL, text); }

  // Empty if it has no such part.
  [[nodiscard]] std::string get(CURLUPart part) const;
  void set(CURLUPart part, const std::string& value);

 private:
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_{curl_url(), &curl_url_cleanup};
};

// One transfer, which any thread may run.
class CurlTransfer {
 public:
  explicit CurlTransfer(const std::string& url);
  CurlTransfer(CurlTransfer&&) = delete;

  void set(CURLoption option, auto value) { curl_easy_setopt(handle(), option, value); }
  [[nodiscard]] CURL* handle() const { return handle_.get(); }
  // Why it has failed.
  [[nodiscard]] std::string message() const { return message_.data(); }

 private:
  std::array<char, CURL_ERROR_SIZE> message_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{nullptr, &curl_easy_cleanup};
};

}  // namespace tutti::net
