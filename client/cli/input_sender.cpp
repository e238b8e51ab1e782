#include "client/cli/input_sender.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/model/signals.hpp"

namespace tutti::cli {
namespace {

// The command's end would wait behind its output, so a signal to end must work here instead.
void end_if_output_is_stuck(int number) {
  constexpr int patience_ms = 1000;
  const auto is_stuck = [](int output) {
    pollfd watched{output, POLLOUT, 0};
    return ::isatty(output) == 0 && ::poll(&watched, 1, patience_ms) == 0;
  };
  if (number != SIGUSR1 && number != SIGUSR2 && (is_stuck(STDOUT_FILENO) || is_stuck(STDERR_FILENO)))
    ::_exit(128 + number);
}

void pass_signal_on(stream::Stream& stream, int signals) {
  signalfd_siginfo caught{};
  if (::read(signals, &caught, sizeof caught) <= 0) return;
  const int number = static_cast<int>(caught.ssi_signo);
  if (number == SIGWINCH) return stream::send(stream, terminal_size());
  stream::send(
      stream,
      stream::Signal{std::string(std::ranges::find(named_signals, number, &NamedSignal::number)->name)});
  end_if_output_is_stuck(number);
}

}  // namespace

stream::TerminalSize terminal_size() {
  winsize size{};
  if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) return {24, 80};
  return {size.ws_row, size.ws_col};
}

InputSender::InputSender() : wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

std::jthread InputSender::send_on(stream::Stream& stream, int signals) {
  return std::jthread([this, &stream, signals](const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&] {
      stream.abort();
      ::eventfd_write(wake_.get(), 1);
    });
    try {
      send(stream, signals, stop);
    } catch (const stream::LinkError&) {  // NOLINT(bugprone-empty-catch): the reader learns of it
    }
  });
}

void InputSender::note_consumed(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  consumed_ = std::clamp(bytes, consumed_, dropped_ + std::ssize(unconsumed_));
  if (consumed_ - dropped_ > std::ssize(unconsumed_) / 2)
    unconsumed_.erase(0, consumed_ - std::exchange(dropped_, consumed_));
  ::eventfd_write(wake_.get(), 1);
}

void InputSender::send(stream::Stream& stream, int signals, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::string again = unconsumed_.substr(consumed_ - dropped_);
  lock.unlock();
  if (!again.empty()) stream::send(stream, stream::Data{STDIN_FILENO, again});
  if (has_ended_) stream::send(stream, stream::Data{});

  std::array<char, stream::block_size> block;
  while (!stop.stop_requested()) {
    lock.lock();
    const bool has_room =
        dropped_ + std::ssize(unconsumed_) + std::ssize(block) - consumed_ <= stream::input_window;
    lock.unlock();
    std::array<pollfd, 3> watched{{{has_room && !has_ended_ ? STDIN_FILENO : -1, POLLIN, 0},
                                   {signals, POLLIN, 0},
                                   {wake_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    eventfd_t woken = 0;
    ::eventfd_read(wake_.get(), &woken);
    if (watched[1].revents != 0) pass_signal_on(stream, signals);
    if (watched[0].revents == 0) continue;

    const ssize_t count = ::read(STDIN_FILENO, block.data(), block.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    const stream::Data data{STDIN_FILENO,
                            {block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))}};
    has_ended_ = data.bytes.empty();
    lock.lock();
    unconsumed_ += data.bytes;
    lock.unlock();
    stream::send(stream, data);
  }
}

}  // namespace tutti::cli
