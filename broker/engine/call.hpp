// A user's request while it is being handled: who made it, and how to answer it.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "core/protocol/client.hpp"

namespace tutti::broker {

struct Call {
  std::string user;
  bool administrator = false;
  // Call exactly once: at once, or from a callback when clusters have answered.
  std::function<void(client::ReplyBody)> reply;

  // A call whose reply passes through `filter` on its way to the user.
  [[nodiscard]] Call filtered(std::function<client::ReplyBody(client::ReplyBody)> filter) const {
    return {user, administrator, [reply = reply, filter = std::move(filter)](client::ReplyBody body) {
              reply(filter(std::move(body)));
            }};
  }

  void refuse(std::string text, client::RefusalKind kind = client::RefusalKind::refused) const {
    reply(client::Refusal{kind, std::move(text)});
  }
};

}  // namespace tutti::broker
