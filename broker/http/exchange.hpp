// Reads the requests of one HTTP/1.1 connection, and writes their responses. Calls block, and throw
// stream::LinkError once the connection has failed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "broker/http/connection_table.hpp"
#include "broker/http/message.hpp"
#include "core/stream/stream.hpp"

namespace tutti::http {

class Exchange {
 public:
  Exchange(stream::Stream& stream, Connection& connection, bool is_encrypted);
  ~Exchange();

  // Returns false if the client has closed the connection instead. Throws Problem.
  bool read_request();
  [[nodiscard]] const Request& request() const { return request_; }

  // Nothing if the body comes in chunks.
  [[nodiscard]] std::optional<std::int64_t> body_length() const;
  // Returns 0 at the end of the body. Throws Problem.
  std::size_t read_some(std::span<char> into);

  void respond(const Response& response);
  // For a body that follows through write().
  void begin_response(const Response& head, std::optional<std::int64_t> length = {});
  void write(std::string_view bytes);
  [[nodiscard]] bool has_responded() const { return has_responded_; }
  // Answers 101, and passes bytes between the client and `other` until both have finished.
  void switch_protocol(std::string_view protocol, stream::Stream& other);

  // Whether a response that takes long is still wanted.
  [[nodiscard]] bool is_client_waiting() const;
  // Call this before the response, to make it the connection's last.
  void close_afterwards() { keeps_alive_ = false; }
  // Ends the response, and returns whether another request may follow.
  bool finish();

  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] std::stop_token stop_token() const { return connection_.cut.get_token(); }

 private:
  struct Parser;

  std::string head_of(const Response& response, std::optional<std::int64_t> length);

  stream::Stream& stream_;
  Connection& connection_;
  std::unique_ptr<Parser> parser_;
  Request request_;
  bool keeps_alive_ = false;
  bool awaits_continue_ = false;
  bool has_responded_ = false;
  bool is_chunked_ = false;
  std::optional<std::int64_t> unwritten_;  // of a body whose length has been sent
};

}  // namespace tutti::http
