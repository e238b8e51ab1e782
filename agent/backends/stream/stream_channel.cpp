#include "agent/backends/stream/stream_channel.hpp"

#include <unistd.h>

#include <boost/algorithm/hex.hpp>

namespace tutti::agent {

// With no home, a relative workdir is relative to where the shepherd is started.
Account own_account_named(const std::string& name) {
  return {.name = name, .uid = ::geteuid(), .gid = ::getegid(), .home = ".", .shell = "/bin/sh"};
}

StreamChannel::StreamChannel(net::EventLoop& loop, const Spool& spool, NodeServer& server, KeyMaker key_of,
                             bool allows_streams)
    : SpoolChannel(loop, spool, allows_streams ? key_of : KeyMaker{}),
      folders_(spool),
      server_(server),
      key_of_(std::move(key_of)) {
  server_.retract_stale_ready_notes();
}

std::optional<Account> StreamChannel::account_for(const std::string& name) const {
  return own_account_named(name);
}

void StreamChannel::remove(const PartId& id) {
  SpoolChannel::remove(id);
  server_.notify(id);
}

ShepherdAddress StreamChannel::address_of(const PartId& id) const {
  const std::optional<LaunchSpec> spec = folders_.folder(id).read<LaunchSpec>();
  if (!spec) return {};
  return {.argument =
              boost::algorithm::hex(encode(ShepherdTicket{label_of(id), spec->run, key_of_(spec->run)}))};
}

std::optional<std::string> StreamChannel::find_access_problem(const Account& /*account*/) const {
  return std::nullopt;
}

void StreamChannel::send_control(const PartId& id, const PartControl& control) {
  SpoolChannel::send_control(id, control);
  server_.notify(id);
}

void StreamChannel::ask_to_listen(const PartId& id) const {
  SpoolChannel::ask_to_listen(id);
  server_.notify(id);
}

}  // namespace tutti::agent
