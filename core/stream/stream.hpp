// A byte stream in both directions, over one socket. Files, services and commands all travel on such streams.
// Each has a connection of its own, so TCP gives it flow control and it never waits behind another.
//
// Calls block. One thread may read while another writes.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/model/time.hpp"
#include "core/process/files.hpp"

namespace tutti::stream {

class Tls;

// The connection has failed, and a new one may work.
class LinkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The handshake has failed, since the two sides do not have the same key.
class KeyRefused : public LinkError {
 public:
  using LinkError::LinkError;
};

// A peer that owes an answer, or the next bytes of a file, is given up after this long.
inline constexpr Seconds usual_timeout{30};

inline constexpr std::size_t block_size = std::size_t{64} << 10;

// Every call but abort() throws LinkError.
class Stream {
 public:
  // A request to stop aborts the stream.
  Stream(Descriptor socket, const std::stop_token& stop);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  // Makes the handshake, and encrypts everything after it.
  void secure(Tls tls);

  // How long a read or a write may make no progress. It may be `forever`.
  void set_timeout(Seconds timeout);

  // Returns 0 once the peer has finished writing. An encrypted stream that is cut short throws instead.
  std::size_t read_some(std::span<char> into);
  void read_all(std::span<char> into);
  void write(std::string_view bytes);
  void finish_writing();

  // The first byte that has yet to be read from the socket, once there is one. Nothing at its end.
  std::optional<char> peek();

  // Whether a read would find something, which may be the end or an error.
  [[nodiscard]] bool is_readable() const;

  // Makes every call fail, also one that another thread is in. The peer sees an error and not an end.
  void abort() noexcept;

  [[nodiscard]] int socket() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::stream
