#include "broker/http/exchange.hpp"

#include <limits>

#include "core/model/text.hpp"
#include "core/net/asio.hpp"
#include "core/stream/stream_threads.hpp"
// These must come after asio.hpp.
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>

namespace tutti::http {
namespace {

namespace beast = boost::beast;
using boost::system::error_code;

constexpr std::uint32_t largest_head = 64 << 10;
constexpr unsigned http_1_1 = 11;

constexpr std::string_view fixed_headers =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'self'; frame-ancestors 'none'\r\n"
    "X-Content-Type-Options: nosniff\r\n";

// Lets Beast read from a Stream.
struct BeastReader {
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, error_code& error) {
    const boost::asio::mutable_buffer into = *beast::buffers_range_ref(buffers).begin();
    const std::size_t count = stream.read_some({static_cast<char*>(into.data()), into.size()});
    error = count == 0 ? error_code(boost::asio::error::eof) : error_code();
    return count;
  }
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers);  // Beast requires this, and does not call it

  stream::Stream& stream;
};

[[noreturn]] void refuse_malformed(const error_code& error) {
  if (error == beast::http::error::header_limit)
    throw Problem(431, fmt::format("a request's line and headers have at most {}", bytes_text(largest_head)));
  throw Problem(400, "this is not a whole HTTP request: " + error.message());
}

}  // namespace

struct Exchange::Parser {
  beast::flat_buffer buffer{2 * std::size_t{largest_head}};
  std::optional<beast::http::request_parser<beast::http::buffer_body>> request;
};

Exchange::Exchange(stream::Stream& stream, Connection& connection, bool is_encrypted)
    : stream_(stream),
      connection_(connection),
      parser_(std::make_unique<Parser>()),
      request_{.peer = connection.peer, .is_encrypted = is_encrypted} {}

Exchange::~Exchange() = default;

bool Exchange::read_request() {
  request_ = {.peer = connection_.peer, .is_encrypted = request_.is_encrypted};
  keeps_alive_ = has_responded_ = is_chunked_ = false;
  auto& parser = parser_->request.emplace();
  parser.header_limit(largest_head);
  parser.body_limit(std::numeric_limits<std::int64_t>::max());
  error_code error;
  BeastReader reader{stream_};
  beast::http::read_header(reader, parser_->buffer, parser, error);
  if (error == beast::http::error::end_of_stream) return false;
  if (error) refuse_malformed(error);

  const auto& head = parser.get();
  const std::string target(head.target());
  const std::size_t mark = target.find('?');
  request_.method = std::string(head.method_string());
  request_.path = target.substr(0, mark);
  if (mark != std::string::npos) request_.encoded_query = target.substr(mark + 1);
  request_.query = parse_query(request_.encoded_query);
  for (const auto& field : head) {
    std::string& value = request_.headers[lower_case(std::string(field.name_string()))];
    value.append(value.empty() ? "" : ", ").append(field.value().data(), field.value().size());
  }
  // A proxy might see the body end elsewhere than Beast does.
  if (const auto coding = request_.header("transfer-encoding");
      !coding.empty() && lower_case(coding) != "chunked")
    throw Problem(400, "the only transfer coding is chunked");
  keeps_alive_ = head.version() >= http_1_1 && parser.keep_alive();
  awaits_continue_ = head.version() >= http_1_1 && lower_case(request_.header("expect")) == "100-continue";
  return true;
}

std::optional<std::int64_t> Exchange::body_length() const {
  if (parser_->request->chunked()) return std::nullopt;
  return static_cast<std::int64_t>(parser_->request->content_length().value_or(0));
}

std::size_t Exchange::read_some(std::span<char> into) {
  auto& parser = *parser_->request;
  if (std::exchange(awaits_continue_, false) && !parser.is_done())
    stream_.write("HTTP/1.1 100 Continue\r\n\r\n");
  auto& body = parser.get().body();
  body.data = into.data();
  body.size = into.size();
  // Beast reads only as much at a time as its buffer has room for.
  if (into.size() >= stream::block_size) parser_->buffer.reserve(stream::block_size);
  for (BeastReader reader{stream_}; !parser.is_done() && body.size == into.size();) {
    error_code error;
    beast::http::read_some(reader, parser_->buffer, parser, error);
    if (error && error != beast::http::error::need_buffer) refuse_malformed(error);
  }
  return into.size() - body.size;
}

std::string Exchange::head_of(const Response& response, std::optional<std::int64_t> length) {
  has_responded_ = true;
  keeps_alive_ = keeps_alive_ && parser_->request->is_done();
  is_chunked_ = !length && parser_->request->get().version() >= http_1_1;
  unwritten_ = length;
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n{}", response.status,
                                 reason_phrase(response.status), response.type, fixed_headers);
  for (const auto& [name, value] : response.headers)
    head += fmt::format("{}: {}\r\n", name, printable(value));
  if (length) head += fmt::format("Content-Length: {}\r\n", *length);
  if (is_chunked_) head += "Transfer-Encoding: chunked\r\n";
  return head + (keeps_alive_ ? "\r\n" : "Connection: close\r\n\r\n");
}

void Exchange::respond(const Response& response) {
  const std::string head = head_of(response, std::ssize(response.body));
  stream_.write(request_.method == "HEAD" ? head : head + response.body);
  unwritten_ = 0;
}

void Exchange::begin_response(const Response& head, std::optional<std::int64_t> length) {
  stream_.write(head_of(head, length));
}

void Exchange::write(std::string_view bytes) {
  if (bytes.empty() || request_.method == "HEAD") return;
  if (unwritten_) *unwritten_ -= std::ssize(bytes);
  is_chunked_ ? stream_.write(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes)) : stream_.write(bytes);
}

void Exchange::switch_protocol(std::string_view protocol, stream::Stream& other) {
  has_responded_ = true;
  keeps_alive_ = false;
  unwritten_.reset();
  stream_.write(fmt::format("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: {}\r\n\r\n",
                            protocol));
  other.write(beast::buffers_to_string(parser_->buffer.data()));
  stream::join_streams(stream_, other);
}

// A client sends nothing while it waits for such a response, so anything to read is the connection's end.
bool Exchange::is_client_waiting() const {
  return !connection_.cut.stop_requested() && !stream_.is_readable() &&
         !(has_responded_ && request_.method == "HEAD");
}

bool Exchange::finish() {
  // A handler that stopped because of a cut has not sent all of its body.
  if (connection_.cut.stop_requested()) throw stream::LinkError("the connection was cut");
  if (request_.method == "HEAD") return keeps_alive_;
  if (unwritten_.value_or(0) != 0) throw stream::LinkError("the body did not have its length");
  if (is_chunked_) stream_.write("0\r\n\r\n");
  return keeps_alive_;
}

}  // namespace tutti::http
