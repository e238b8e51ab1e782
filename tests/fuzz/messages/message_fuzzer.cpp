#include <cassert>

#include "core/protocol/wire.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

namespace {

// Any message that decodes must come out the same when it is encoded and decoded again.
template <class Message>
void try_as(Message (*decode)(std::string_view), std::string_view bytes) {
  std::string again;
  try {
    again = tutti::wire::encode(decode(bytes));
  } catch (const tutti::DecodeError&) {
    return;
  }
  const std::string once_more = tutti::wire::encode(decode(again));
  assert(once_more == again);
}

}  // namespace

void try_input(std::string_view text) {
  try_as(tutti::wire::decode_request, text);
  try_as(tutti::wire::decode_reply, text);
  try_as(tutti::wire::decode_agent_frame, text);
  try_as(tutti::wire::decode_broker_frame, text);
}
