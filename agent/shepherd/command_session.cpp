#include "agent/shepherd/command_session.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <system_error>

#include "core/model/signals.hpp"

namespace tutti::agent {
namespace {

Descriptor without_blocking(Descriptor descriptor) {
  ::fcntl(descriptor.get(), F_SETFL, ::fcntl(descriptor.get(), F_GETFL) | O_NONBLOCK);
  return descriptor;
}

// Takes the user's input off the stream, and passes it on as fast as the command reads.
class InputRelay {
 public:
  InputRelay(stream::Stream& stream, CommandInput& input) : stream_(stream), input_(input) {
    input_.writer = without_blocking(std::move(input_.writer));
  }

  void take(const stream::Data& data) {
    if (unwritten_.size() - written_ > stream::input_window)
      throw stream::LinkError("too much input was sent");
    if (written_ > unwritten_.size() / 2) unwritten_.erase(0, std::exchange(written_, 0));
    unwritten_ += data.bytes;
    has_ended_ |= data.bytes.empty();
  }

  void write_some() {
    if (input_.writer && written_ < unwritten_.size()) {
      const ssize_t count = ::write(input_.writer.get(), &unwritten_[written_], unwritten_.size() - written_);
      if (count < 0 && errno != EAGAIN && errno != EINTR) input_.writer = {};
      if (count <= 0) return;
      written_ += count;
      stream::send(stream_, stream::Consumed{input_.consumed += count});
    }
    if (has_ended_ && written_ == unwritten_.size()) input_.writer = {};
  }

  [[nodiscard]] pollfd to_watch() const {
    return {written_ < unwritten_.size() ? input_.writer.get() : -1, POLLOUT, 0};
  }

 private:
  stream::Stream& stream_;
  CommandInput& input_;
  std::string unwritten_;
  std::size_t written_ = 0;
  bool has_ended_ = false;
};

class ExecSession {
 public:
  ExecSession(stream::Stream& stream, SideProcesses& processes) : stream_(stream), processes_(processes) {}

  void start(const stream::Exec& request, Invocation command) {
    command.argv = request.command;
    std::array<Descriptor, 3> its_ends;
    request.terminal ? open_terminal(*request.terminal, its_ends) : open_pipes(its_ends);
    command.own_session = command.has_terminal = request.terminal.has_value();
    if (!request.terminal_type.empty()) command.env["TERM"] = request.terminal_type;
    command.input = its_ends[0].get();
    command.output = its_ends[1].get();
    command.errors = its_ends[2].get();
    process_ = processes_.start(command);
    relay_.emplace(stream_, input_);
  }

  void run() {
    for (;;) {
      std::array<pollfd, 5> watched{{{process_.exit.get(), POLLIN, 0},
                                     {stream_.socket(), POLLIN, 0},
                                     {outputs_[0].get(), POLLIN, 0},
                                     {outputs_[1].get(), POLLIN, 0},
                                     relay_->to_watch()}};
      ::poll(watched.data(), watched.size(), stream_.is_readable() ? 0 : -1);
      if (watched[0].revents != 0) return finish();
      if (stream_.is_readable()) handle(stream::receive(stream_));
      relay_->write_some();
      send_output();
    }
  }

  // As with ssh, what ignores the signal goes on until the part ends.
  void hang_up() {
    for (const int signal : {SIGHUP, SIGCONT}) processes_.signal(process_.pid, signal);
  }

 private:
  void open_pipes(std::array<Descriptor, 3>& its_ends) {
    std::array<Pipe, 3> pipes;
    input_.writer = std::move(pipes[0].writer);
    outputs_ = {without_blocking(std::move(pipes[1].reader)), without_blocking(std::move(pipes[2].reader))};
    its_ends = {std::move(pipes[0].reader), std::move(pipes[1].writer), std::move(pipes[2].writer)};
  }

  void open_terminal(stream::TerminalSize size, std::array<Descriptor, 3>& its_ends) {
    outputs_[0] = open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
    std::array<char, 64> name{};
    if (::unlockpt(outputs_[0].get()) != 0 || ::ptsname_r(outputs_[0].get(), name.data(), name.size()) != 0)
      throw_errno("cannot open a terminal");
    for (Descriptor& end : its_ends) end = open_file(name.data(), O_RDWR | O_NOCTTY);
    input_.writer = Descriptor(::fcntl(outputs_[0].get(), F_DUPFD_CLOEXEC, 0));
    has_terminal_ = true;
    resize(size);
  }

  void resize(stream::TerminalSize size) const {
    const winsize wanted{size.rows, size.columns, 0, 0};
    ::ioctl(outputs_[0].get(), TIOCSWINSZ, &wanted);
  }

  void handle(const stream::Message& message) {
    if (const auto* data = std::get_if<stream::Data>(&message)) {
      // A terminal's input cannot be closed, so it gets a Ctrl-D, and one more to end a line that has begun.
      const stream::Data end{0, is_in_a_line_ ? "\x04\x04" : "\x04"};
      relay_->take(has_terminal_ && data->bytes.empty() ? end : *data);
      is_in_a_line_ = data->bytes.find_last_of("\r\n") + 1 != data->bytes.size();
    } else if (const auto* size = std::get_if<stream::TerminalSize>(&message)) {
      resize(*size);
    } else if (const auto* signal = std::get_if<stream::Signal>(&message)) {
      processes_.signal(process_.pid, signal_number(signal->name).value_or(0));
    }
  }

  // Returns whether there was any.
  bool send_output() {
    bool any = false;
    for (int number = STDOUT_FILENO; Descriptor & output : outputs_) {
      std::array<char, stream::block_size> block;
      const ssize_t count = output ? ::read(output.get(), block.data(), block.size()) : 0;
      if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) output = {};
      if (count > 0)
        stream::send(stream_, stream::Data{number, {block.data(), static_cast<std::size_t>(count)}});
      any |= count > 0;
      ++number;
    }
    return any;
  }

  // What the command has left running may write on for ever, so only about a pipe's worth more is sent.
  void finish() {
    constexpr int most_blocks = 64;
    for (int blocks = 0; blocks < most_blocks && send_output(); ++blocks) continue;
    if (processes_.is_closed())
      stream::send(stream_, stream::Data{STDERR_FILENO, fmt::format("tutti: the part is ending{}",
                                                                    has_terminal_ ? "\r\n" : "\n")});
    const std::string code = read_up_to(process_.exit.get(), 1);
    stream::send(stream_, stream::Exit{code.empty() ? EXIT_FAILURE : static_cast<unsigned char>(code[0])});
  }

  stream::Stream& stream_;
  SideProcesses& processes_;
  SideProcesses::Started process_;
  CommandInput input_;
  std::optional<InputRelay> relay_;
  std::array<Descriptor, 2> outputs_;
  bool has_terminal_ = false;
  bool is_in_a_line_ = false;
};

}  // namespace

void run_exec(stream::Stream& stream, const stream::Exec& request, Invocation like,
              SideProcesses& processes) {
  constexpr int cannot_run = 127;
  stream.set_timeout(forever);
  ExecSession session(stream, processes);
  try {
    session.start(request, std::move(like));
  } catch (const std::system_error& error) {
    stream::send(stream, stream::Ready{});
    stream::send(stream, stream::Data{STDERR_FILENO, fmt::format("tutti: {}\n", error.what())});
    stream::send(stream, stream::Exit{cannot_run});
    return stream::close_after_peer(stream);
  }
  try {
    stream::send(stream, stream::Ready{});
    session.run();
  } catch (const std::runtime_error&) {
    return session.hang_up();
  }
  stream::close_after_peer(stream);
}

void feed_input(stream::Stream& stream, CommandInput& input) {
  stream.set_timeout(forever);
  stream::send(stream, stream::Consumed{input.consumed});
  for (InputRelay relay(stream, input); input.writer; relay.write_some()) {
    std::array<pollfd, 2> watched{{{stream.socket(), POLLIN, 0}, relay.to_watch()}};
    ::poll(watched.data(), watched.size(), stream.is_readable() ? 0 : -1);
    if (stream.is_readable()) relay.take(stream::receive_as<stream::Data>(stream));
  }
  stream::send(stream, stream::Exit{});
  stream::close_after_peer(stream);
}

}  // namespace tutti::agent
