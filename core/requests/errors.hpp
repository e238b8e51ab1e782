// The exceptions that a Requester throws. Each message is written for the user. To decide what to do, as in
// choosing an exit status or an HTTP status, look at the exception's type and not at its message.
#pragma once

#include <stdexcept>

#include "core/model/open_enum.hpp"
#include "core/protocol/client.hpp"

namespace tutti::client {

class ClientError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The broker answered the request with a refusal.
class RequestRefused : public ClientError {
 public:
  explicit RequestRefused(const Refusal& refusal) : ClientError(refusal.text), refusal_(refusal) {}
  [[nodiscard]] const Refusal& refusal() const { return refusal_; }
  [[nodiscard]] const OpenEnum<RefusalKind>& kind() const { return refusal_.kind; }

 private:
  Refusal refusal_;
};

// The broker refused the connection, because the user's key is not enrolled.
class KeyNotEnrolled : public ClientError {
 public:
  using ClientError::ClientError;
};

// No answer came within the timeout. The broker may or may not have carried out the request.
class BrokerUnreachable : public ClientError {
 public:
  using ClientError::ClientError;
};

// The caller's own condition ended the wait. The broker may or may not have carried out the request.
class Interrupted : public ClientError {
 public:
  Interrupted() : ClientError("interrupted before the broker had answered") {}
};

}  // namespace tutti::client
