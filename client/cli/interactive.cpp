#include "client/cli/interactive.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/input_sender.hpp"
#include "client/cli/terminal.hpp"
#include "client/session/leader_search.hpp"
#include "client/session/stream_client.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"
#include "core/stream/socket_owners.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::cli {
namespace {

// The broker says that a part is about to start only if that is within a minute.
constexpr Seconds wait_for_start{90};
constexpr Seconds wait_for_port{10};

// While this exists, every key goes to the remote terminal, Ctrl-C too.
class RawTerminal {
 public:
  RawTerminal() {
    if (::tcgetattr(STDIN_FILENO, &before_) != 0) return;
    termios raw = before_;
    ::cfmakeraw(&raw);
    is_raw_ = ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
  }
  RawTerminal(const RawTerminal&) = delete;
  ~RawTerminal() {
    if (is_raw_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &before_);
  }

 private:
  termios before_{};
  bool is_raw_ = false;
};

// Call this before there is another thread.
Descriptor take_signals(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
}

// Returns the exit code. `on_output` gets the number of the descriptor and the bytes.
int follow_command(stream::Stream& part, InputSender& input,
                   const std::function<void(const stream::Data&)>& on_output) {
  for (part.set_timeout(forever);;) {
    const stream::Message message = stream::receive(part);
    if (const auto* data = std::get_if<stream::Data>(&message)) on_output(*data);
    if (const auto* consumed = std::get_if<stream::Consumed>(&message)) input.note_consumed(consumed->bytes);
    if (const auto* exit = std::get_if<stream::Exit>(&message)) return exit->code;
  }
}

ExitStatus exec_in_part(const Arguments& arguments) {
  const auto& operands = arguments.operands;
  stream::Exec exec{.command = command_of({operands.begin() + 2, operands.end()})};
  if (arguments.has("pty")) exec = {std::move(exec.command), terminal_size(), environment("TERM")};
  const client::ClientSettings settings = client_settings(user_config(arguments));
  client::PartCall call = client::StreamClient(settings).call(
      {one_job_named(arguments), operands[1], std::move(exec)}, wait_for_start);
  stream::Stream& part = call.stream;

  const Descriptor signals = take_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH});
  std::optional<RawTerminal> raw;
  if (arguments.has("pty")) raw.emplace();
  std::array<std::string, 2> captured;
  const auto on_output = [&](const stream::Data& data) {
    const bool is_error = data.stream == STDERR_FILENO;
    if (arguments.has("json")) return void(captured[is_error ? 1 : 0] += data.bytes);
    if (!write_all(is_error ? STDERR_FILENO : STDOUT_FILENO, data.bytes))
      throw_errno("cannot write the output");
  };
  InputSender input;
  const std::jthread sender = input.send_on(part, signals.get());
  const std::jthread watch = client::watch_leader(settings, call.broker_url, [&] { part.abort(); });
  try {
    const int code = follow_command(part, input, on_output);
    raw.reset();
    if (arguments.has("json"))
      print_json(
          report::JsonObject().add("exit_code", code).add("stdout", captured[0]).add("stderr", captured[1]));
    return static_cast<ExitStatus>(code);
  } catch (const stream::LinkError& error) {
    throw CommandError(
        ExitStatus::no_broker,
        fmt::format("the connection to the part failed, which hangs up on the command: {}", error.what()));
  }
}

int parse_port(const std::string& text) {
  const auto port = parse_digits(trimmed(text));
  if (!port || *port > 65535) throw InputError(excerpt(text) + " is not a port; write a number up to 65535");
  return static_cast<int>(*port);
}

void forward_connection(stream::Stream& local, const client::StreamClient& broker,
                        const stream::ToPart& request) try {
  if (stream::owner_of_connection(stream::peer_address(local.socket()),
                                  stream::own_address(local.socket())) != stream::Owner::this_account)
    throw std::runtime_error("it was another account's, or was closed before its account could be told");
  stream::Stream part = broker.call(request, wait_for_port).stream;
  stream::join_streams(local, part);
} catch (const client::Interrupted&) {
  local.abort();
} catch (const std::runtime_error& error) {
  print_notice(fmt::format("a connection was not forwarded: {}", error.what()));
  local.abort();
}

bool has_ended(client::BrokerClient& broker, JobId job, const std::string& part) try {
  const auto parts = broker.show(job).parts;
  const auto found = std::ranges::find_if(
      parts, [&](const PartView& each) { return each.name == part || each.name == part + ".0"; });
  return found == parts.end() || is_final(found->state);
} catch (const client::BrokerUnreachable&) {
  return false;
}

ExitStatus forward_port(const Arguments& arguments) {
  constexpr std::size_t most_connections = 256;
  constexpr int check_every_ms = 2000;
  const client::ClientSettings settings = client_settings(user_config(arguments));
  stream::ToPart request{one_job_named(arguments), arguments.operands[1], stream::Forward{}};
  const int port = parse_port(arguments.operands[2]);
  if (port == 0) throw InputError("the part's port cannot be 0");
  Descriptor listener = stream::listen_on(
      stream::HostAndPort{"127.0.0.1", arguments.parsed("local", parse_port).value_or(0)}.url());
  std::ignore = client::StreamClient(settings).call(request, wait_for_start);
  request.request = stream::Forward{port};

  const Descriptor signals = take_signals({SIGINT, SIGTERM, SIGHUP});
  const stream::HostAndPort address = stream::own_address(listener.get());
  arguments.has("json") ? print_json(report::JsonObject().add("host", address.host).add("port", address.port))
                        : print_line(address.text());
  std::fflush(stdout);
  stream::StreamThreads threads(most_connections);
  threads.serve_all(std::move(listener), [&](stream::Stream local, const std::stop_token& stop) {
    forward_connection(local, client::StreamClient(settings, stop), request);
  });

  client::BrokerClient broker(settings);
  for (pollfd stopped{signals.get(), POLLIN, 0}; ::poll(&stopped, 1, check_every_ms) <= 0;) {
    if (!has_ended(broker, request.job, request.part)) continue;
    print_notice(fmt::format("part {} of job {} has ended", request.part, request.job));
    break;
  }
  return ExitStatus::done;
}

}  // namespace

std::jthread feed_standard_input(const client::ClientSettings& settings, JobId job, const std::string& part) {
  return std::jthread([=](const std::stop_token& stop) {
    InputSender input;
    while (!stop.stop_requested()) {
      try {
        client::PartCall call =
            client::StreamClient(settings, stop).call({job, part, stream::FeedInput{}}, forever);
        input.note_consumed(std::get<stream::Consumed>(call.answer).bytes);
        const std::jthread sender = input.send_on(call.stream);
        const std::jthread watch =
            client::watch_leader(settings, call.broker_url, [&] { call.stream.abort(); });
        return void(follow_command(call.stream, input, [](const stream::Data&) {}));
      } catch (const client::RequestRefused&) {
        return;  // the part has ended, and the job's outcome says how
      } catch (const std::exception&) {
        stream::pause_for(Millis{100}, stop);
      }
    }
  });
}

Command exec_command() {
  return {
      .name = "tutti exec",
      .operands = "ID PART COMMAND...",
      .summary = "Run a command inside a running part",
      .details =
          "It runs on the part's first node, as its user and with its variables, and ends with the part.\n"
          "Input, output, signals and the exit code are passed on. Put -- before a command that has options.",
      .options = {{"pty", "", "give the command a terminal"}, json_option(), config_option()},
      .example = "tutti exec 42 ocean --pty -- bash\ntutti exec 42 ocean -- srun -n 8 ./ocean",
      .run = exec_in_part};
}

Command forward_command() {
  return {
      .name = "tutti forward",
      .operands = "ID PART PORT",
      .summary = "Reach a port on a running part's first node from this host",
      .details = "It prints the address to connect to, and runs until it is interrupted or the part ends.",
      .options = {{"local", "PORT", "the port on this host; default any that is free"},
                  json_option(),
                  config_option()},
      .example = "tutti forward 42 train 6006 --local 6006",
      .run = forward_port};
}

}  // namespace tutti::cli
