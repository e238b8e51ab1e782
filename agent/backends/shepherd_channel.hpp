// The way from an agent to its shepherds. SpoolChannel implements it with files on a shared file system,
// and StreamChannel with streams where there is none.
//
// A channel holds state and is not a queue of messages: for each part it keeps the latest that either side
// has said, across restarts of the agent, until the part is removed.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "agent/backends/part_id.hpp"
#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/messages.hpp"
#include "core/process/account.hpp"
#include "core/protocol/client.hpp"

namespace tutti::agent {

// All that a back end needs in order to start a part's shepherd.
struct ShepherdAddress {
  std::string argument;              // the shepherd is run as `tutti-shepherd ARGUMENT`
  std::filesystem::path directory;   // where it is started
  std::filesystem::path error_file;  // for its own standard error, relative to `directory`
};

// Calls come from the event loop's thread unless a comment says otherwise. A call that fails throws
// std::system_error, and the caller tries again for as long as retry_period_for() gives for that error.
class ShepherdChannel {
 public:
  virtual ~ShepherdChannel() = default;

  // The local account that has the files of a user who is mapped to `name`. Any thread may call this.
  [[nodiscard]] virtual std::optional<Account> account_for(const std::string& name) const {
    return find_account(name);
  }

  // ---- Opening and closing

  // Whether the part has been given its launch spec, by this run of the agent or an earlier one, and has not
  // been removed. If the channel cannot tell, it throws rather than answer no.
  [[nodiscard]] virtual bool has_part(const PartId& id) const = 0;
  [[nodiscard]] virtual std::vector<PartId> parts() const = 0;

  // Gives a new part its launch spec, and makes its log unless an earlier attempt has.
  virtual void create(const PartId& id, const std::string& part_name, LaunchSpec spec,
                      const Account& account) = 0;

  // Connects this run of the agent to a part that exists. `on_change` is called when the shepherd may have
  // said something. It only saves time: a channel may miss a change, so the caller polls as well.
  virtual void attach(const PartId& id, const Account& account, std::function<void()> on_change) = 0;
  virtual void detach(const PartId& id) = 0;

  // Detaches the part and forgets everything about it but its log. A shepherd that is still running then
  // stops its command. If a part cannot be removed, that is not an error, and it stays in parts().
  virtual void remove(const PartId& id) = 0;

  // ---- Starting a shepherd. Any thread may call these.

  [[nodiscard]] virtual ShepherdAddress address_of(const PartId& id) const = 0;

  // Each address's `directory` is in this one, and is named by label_of().
  [[nodiscard]] virtual std::filesystem::path part_directories() const = 0;

  // Why no shepherd that runs as this account can use the channel, with the remedy. Nothing if it can.
  [[nodiscard]] virtual std::optional<std::string> find_access_problem(const Account& account) const = 0;

  // ---- From the agent to a shepherd

  // Gives an attached part its go, its stop or its new end. A stop does not fail for lack of room.
  virtual void send_control(const PartId& id, const PartControl& control) = 0;

  // Makes sure that the next new end of a part that has its go will not fail for lack of room either.
  virtual void reserve_new_end(const PartId& id) = 0;

  // The control that was last sent, perhaps before a restart. The part need not be attached.
  [[nodiscard]] virtual std::optional<PartControl> last_control(const PartId& id) const = 0;

  // Makes sure that no shepherd runs the command of an attached part, unless one has taken the claim already.
  // Returns whether the claim is now withdrawn. It is atomic, and may be repeated.
  [[nodiscard]] virtual bool withdraw_claim(const PartId& id) = 0;

  // Lets a shepherd that lingers exit. Any thread may call this. It does nothing if the part is gone,
  // and never throws: a shepherd that is not told has its batch job cancelled.
  virtual void release(const PartId& id) const = 0;

  // Has the part's shepherd listen for calls from the broker. It never throws, since the broker asks again.
  virtual void ask_to_listen(const PartId& id) const = 0;

  // ---- From a shepherd to the agent. The part must be attached.
  // A shepherd runs as the user, who can therefore forge whatever these return.

  [[nodiscard]] virtual std::optional<RunClaim> claim(const PartId& id) const = 0;
  [[nodiscard]] virtual std::optional<ReadyNote> ready_note(const PartId& id) const = 0;
  [[nodiscard]] virtual std::optional<StartNote> start_note(const PartId& id) const = 0;
  [[nodiscard]] virtual std::optional<Outcome> outcome(const PartId& id) const = 0;

  // What a shepherd that failed, or the batch system that ran it, wrote to the address's `error_file`.
  [[nodiscard]] virtual std::string error_output(const PartId& id) const = 0;

  // Whether a shepherd on the agent's own host is listening for the part.
  [[nodiscard]] virtual bool has_local_shepherd(const PartId& id) const = 0;

  // What to tell the user about a part that vanished from the channel without having been removed.
  [[nodiscard]] virtual std::string describe_vanished_part() const = 0;

  // ---- Logs, which outlive their parts. All attempts of a part write to one log.

  // A failure is returned as a refusal and not thrown.
  [[nodiscard]] virtual std::variant<client::Refusal, client::Log> read_log(const LogRead& request) const = 0;

  // Starts the log's retention time anew.
  virtual void renew_log(JobId job, const std::string& part_name) = 0;
};

}  // namespace tutti::agent
