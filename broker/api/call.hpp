// One request to the API while it is being handled: who made it, what it says, and how to answer it.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "broker/api/event_hub.hpp"
#include "broker/api/local_requester.hpp"
#include "broker/auth/authenticator.hpp"
#include "broker/http/concurrency_limiter.hpp"
#include "broker/streams/stream_server.hpp"
#include "core/command/command.hpp"

namespace tutti::api {

// What all calls share.
struct Services {
  PostRequest post;
  broker::StreamServer& streams;
  EventHub events{post};
  http::ConcurrencyLimiter costly_work;
};

// Work that takes much memory or disk, and how much of it one user may have under way.
struct CostlyWork {
  std::string_view name;
  std::size_t most;
};
inline constexpr CostlyWork large_bodies{"large requests and answers", 4};
inline constexpr CostlyWork transfers{"uploads and downloads of archives", 8};
inline constexpr CostlyWork commands{"commands", 64};

class Call {
 public:
  Call(http::Exchange& given, auth::Authenticator::Session& user, Services& shared)
      : exchange(given),
        session(user),
        services(shared),
        broker(shared.post, user.identity().key, given.stop_token()) {}

  [[nodiscard]] const http::Request& request() const { return exchange.request(); }

  // These throw http::Problem. The slot must be kept while the work lasts.
  std::string read_body(std::size_t limit);
  http::ConcurrencyLimiter::Slot begin_work(const CostlyWork& work);

  // As the caller would have it over the network, once they have sent the request.
  stream::Stream open_stream(stream::Request request);

  void respond(const http::Response& response);
  template <class T>
  void respond_with(const T& value) {
    respond(http::json_response(value));
  }

  // The parameter `limit`.
  [[nodiscard]] std::int64_t page_size() const;
  // A header that links to the same request, with another value of that parameter.
  [[nodiscard]] http::Fields link_to_next(const std::string& parameter, std::int64_t value) const;

  // Responds with the page of the list that `offset` and `limit` ask for.
  template <class T>
  void respond_with_page(std::vector<T> items, http::Fields headers = {}) {
    const std::int64_t from = std::min(offset(), std::ssize(items));
    const std::int64_t to = std::min(from + page_size(), std::ssize(items));
    if (to < std::ssize(items)) headers.push_back(link_to_next("offset", to).front());
    items.erase(items.begin() + to, items.end());
    items.erase(items.begin(), items.begin() + from);
    http::Response response = http::json_response(items);
    response.headers = std::move(headers);
    respond(response);
  }

  http::Exchange& exchange;
  auth::Authenticator::Session& session;
  Services& services;
  LocalRequester broker;
  Arguments arguments{.is_remote = true};  // the operands are the path's parameters

 private:
  [[nodiscard]] std::int64_t offset() const;
  void note_size(std::size_t bytes);

  http::ConcurrencyLimiter::Slot large_body_;
};

// What carries out one operation of openapi.yaml. It responds, or throws.
struct Operation {
  std::string_view id;
  void (*run)(Call&);
};

// Each is in the file of its name.
std::vector<Operation> submission_operations();
std::vector<Operation> job_operations();
std::vector<Operation> log_operations();
std::vector<Operation> event_operations();
std::vector<Operation> file_operations();
std::vector<Operation> output_operations();
std::vector<Operation> part_operations();
std::vector<Operation> federation_operations();
std::vector<Operation> member_operations();

// For a request that is about the bytes of one share. Throws http::Problem.
[[noreturn]] void refuse_split_part(std::string_view part, std::string_view share);

// Makes the values of the parameter `id` the operands, as a command has its ids.
void take_ids_as_operands(Arguments& arguments);

}  // namespace tutti::api
