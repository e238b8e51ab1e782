// The operations that reach into a running part: a command, its standard input, and its ports.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "broker/api/call.hpp"
#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::api {
namespace {

using PartRequest = decltype(stream::ToPart::request);

// Returns once the part has answered, with that answer. It waits for a part that is about to start.
std::pair<stream::Stream, stream::Message> call_part(Call& call, PartRequest request) {
  constexpr Millis pause{100};
  const auto give_up = std::chrono::steady_clock::now() + Seconds{20};
  const stream::ToPart wanted{one_job_named(call.broker, call.arguments.operands[0]),
                              call.arguments.operands[1], std::move(request)};
  call.session.end_with_token();
  for (;;) try {
      stream::Stream part = call.open_stream(wanted);
      stream::Message answer = stream::receive(part);
      part.set_timeout(forever);
      return {std::move(part), std::move(answer)};
    } catch (const stream::Refused& refused) {
      if (!refused.is_busy() || std::chrono::steady_clock::now() > give_up ||
          !stream::pause_for(pause, call.exchange.stop_token()))
        throw;
    }
}

// Closing the stream hangs up on the command, which is what should happen when the client has left.
stream::Message next_message(Call& call, stream::Stream& part) {
  constexpr int check_every_ms = 1000;
  for (pollfd watched{part.socket(), POLLIN, 0}; call.exchange.is_client_waiting();) {
    if (::poll(&watched, 1, check_every_ms) > 0) return stream::receive(part);
  }
  throw stream::LinkError("the client has left");
}

// Runs `action`, and tells the client if the stream to the part fails.
template <void (*Action)(Call&)>
void through_gateway(Call& call) try {
  Action(call);
} catch (const stream::LinkError& error) {
  throw http::Problem(502, fmt::format("the connection to the part failed: {}", error.what()));
}

stream::Exec exec_of(const Arguments& arguments) {
  if (!arguments.has("command")) throw InputError(R"(give the command, as in {"command": ["ls", "-l"]})");
  stream::Exec exec{.command = command_of(arguments.texts("command"))};
  if (arguments.has("terminal"))
    exec = {std::move(exec.command), stream::TerminalSize{24, 80}, arguments.text("terminal")};
  return exec;
}

void exec_command(Call& call) {
  constexpr std::string_view raw_protocol = "tutti-stream";
  constexpr std::size_t most_output = 8 * mebibyte;
  const auto slot = call.begin_work(commands);
  stream::Stream part = call_part(call, exec_of(call.arguments)).first;
  if (lower_case(call.request().header("upgrade")) == raw_protocol)
    return call.exchange.switch_protocol(raw_protocol, part);

  // The command may write before it reads, so another thread sends its input.
  const std::jthread sender([&part, input = call.arguments.text("stdin")](const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&] { part.abort(); });
    try {
      if (!input.empty()) stream::send(part, stream::Data{STDIN_FILENO, input});
      stream::send(part, stream::Data{});
    } catch (const stream::LinkError&) {  // NOLINT(bugprone-empty-catch): the reader learns of it
    }
  });
  std::array<std::string, 2> outputs;
  bool is_truncated = false;
  for (;;) {
    const stream::Message message = next_message(call, part);
    if (const auto* data = std::get_if<stream::Data>(&message)) {
      std::string& output = outputs[data->stream == STDERR_FILENO ? 1 : 0];
      is_truncated |= output.size() + data->bytes.size() > most_output;
      output.append(data->bytes, 0, most_output - output.size());
    } else if (const auto* exit = std::get_if<stream::Exit>(&message)) {
      return call.respond_with(report::JsonObject()
                                   .add("exit_code", exit->code)
                                   .add("stdout", outputs[0])
                                   .add("stderr", outputs[1])
                                   .add("truncated", is_truncated));
    }
  }
}

// The response comes once the part's command has been given every byte.
void feed_input(Call& call) {
  const auto slot = call.begin_work(commands);
  auto [part, answer] = call_part(call, stream::FeedInput{});
  std::int64_t consumed = std::get<stream::Consumed>(answer).bytes;
  std::int64_t sent = consumed;
  bool is_closed = false;
  const auto note = [&](const stream::Message& message) {
    if (const auto* progress = std::get_if<stream::Consumed>(&message)) consumed = progress->bytes;
    is_closed = std::holds_alternative<stream::Exit>(message);
    if (is_closed && consumed < sent)
      throw http::Problem(409, "the part's command has closed its input").with("consumed", consumed);
  };

  for (std::array<char, stream::block_size> block;
       const std::size_t count = call.exchange.read_some(block);) {
    sent += static_cast<std::int64_t>(count);
    while (part.is_readable() || sent - consumed > stream::input_window) note(stream::receive(part));
    stream::send(part, stream::Data{STDIN_FILENO, {block.data(), count}});
  }
  const bool closes = !call.arguments.has("more");
  if (closes) stream::send(part, stream::Data{});
  while (closes ? !is_closed : consumed < sent) note(next_message(call, part));
  call.respond_with(report::JsonObject().add("consumed", consumed));
}

void forward_port(Call& call) {
  constexpr std::string_view protocol = "tcp";
  const auto port = parse_digits(call.arguments.operands[2]);
  if (!port || *port < 1 || *port > 65535) throw InputError("a port is a number from 1 to 65535");
  if (lower_case(call.request().header("upgrade")) != protocol)
    throw http::Problem(426, "send `Connection: Upgrade` and `Upgrade: tcp`",
                        {{"Upgrade", std::string(protocol)}});
  stream::Stream part = call_part(call, stream::Forward{static_cast<int>(*port)}).first;
  call.exchange.switch_protocol(protocol, part);
}

}  // namespace

std::vector<Operation> part_operations() {
  return {{"execCommand", through_gateway<exec_command>},
          {"feedInput", through_gateway<feed_input>},
          {"forwardPort", through_gateway<forward_port>}};
}

}  // namespace tutti::api
