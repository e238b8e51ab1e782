// The channel to shepherds that share no file system with the agent, as in pods. The spool is then the
// agent's alone, and still keeps each part's state across a restart. NodeServer carries that over streams.
#pragma once

#include "agent/backends/spool/spool_channel.hpp"
#include "agent/backends/stream/node_server.hpp"

namespace tutti::agent {

// The agent keeps all of such a site's files itself, under the name that the site has for the user.
Account own_account_named(const std::string& name);

class StreamChannel final : public SpoolChannel {
 public:
  // `allows_streams` says whether parts may have streams to the broker too.
  StreamChannel(net::EventLoop& loop, const Spool& spool, NodeServer& server, KeyMaker key_of,
                bool allows_streams);

  [[nodiscard]] std::optional<Account> account_for(const std::string& name) const override;
  void remove(const PartId& id) override;

  // The argument is the ticket that each of the part's shepherds needs, or empty if the part is gone.
  [[nodiscard]] ShepherdAddress address_of(const PartId& id) const override;
  [[nodiscard]] std::optional<std::string> find_access_problem(const Account& account) const override;

  void send_control(const PartId& id, const PartControl& control) override;
  void ask_to_listen(const PartId& id) const override;

 private:
  const Spool& folders_;
  NodeServer& server_;
  KeyMaker key_of_;
};

}  // namespace tutti::agent
