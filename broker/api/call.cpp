#include "broker/api/call.hpp"

#include <array>

#include "core/requests/argument_values.hpp"

namespace tutti::api {

std::string Call::read_body(std::size_t limit) {
  const auto require_within_limit = [limit](std::size_t size) {
    if (size > limit)
      throw http::Problem(413, fmt::format("this request's body has at most {}",
                                           bytes_text(static_cast<std::int64_t>(limit))));
  };
  require_within_limit(exchange.body_length().value_or(0));
  std::string body;
  for (std::array<char, 16 << 10> block; const std::size_t count = exchange.read_some(block);) {
    require_within_limit(body.size() + count);
    note_size(body.size() + count);
    body.append(block.data(), count);
  }
  return body;
}

void Call::note_size(std::size_t bytes) {
  constexpr std::size_t largest_small_body = 128 << 10;
  if (bytes > largest_small_body && !large_body_) large_body_ = begin_work(large_bodies);
}

http::ConcurrencyLimiter::Slot Call::begin_work(const CostlyWork& work) {
  constexpr Seconds patience{2};
  auto slot = services.costly_work.acquire(fmt::format("{} of {}", work.name, session.identity().user.name),
                                           work.most, patience, exchange.stop_token());
  if (!slot) throw http::try_later(429, fmt::format("a user may have {} {} at a time", work.most, work.name));
  return slot;
}

stream::Stream Call::open_stream(stream::Request request) {
  return services.streams.open_for(session.identity().key, std::move(request), exchange.stop_token());
}

// What has been done cannot be turned away any more.
void Call::respond(const http::Response& response) {
  if (request().only_reads()) note_size(response.body.size());
  exchange.respond(response);
}

std::int64_t Call::page_size() const {
  constexpr std::int64_t usual = 1000;
  return std::clamp<std::int64_t>(arguments.parsed("limit", parse_count).value_or(usual), 1,
                                  client::largest_page);
}

std::int64_t Call::offset() const { return arguments.parsed("offset", parse_count).value_or(0); }

http::Fields Call::link_to_next(const std::string& parameter, std::int64_t value) const {
  http::Fields query = request().query;
  std::erase_if(query, [&](const auto& pair) { return pair.first == parameter; });
  query.emplace_back(parameter, std::to_string(value));
  return {{"Link", fmt::format(R"(<{}?{}>; rel="next")", request().path, http::query_text(query))}};
}

void refuse_split_part(std::string_view part, std::string_view share) {
  throw http::Problem(
      404, fmt::format("part {} is split over several clusters; name one share, such as {}", part, share));
}

// A comma between brackets belongs to an array's indexes, as in 41[3,7],42.
void take_ids_as_operands(Arguments& arguments) {
  for (const std::string& list : arguments.texts("id")) {
    arguments.operands.emplace_back();
    for (bool in_brackets = false; const char letter : list) {
      in_brackets = letter == '[' || (in_brackets && letter != ']');
      letter == ',' && !in_brackets ? void(arguments.operands.emplace_back())
                                    : arguments.operands.back().push_back(letter);
    }
  }
}

}  // namespace tutti::api
