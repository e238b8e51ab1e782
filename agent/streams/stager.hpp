// Carries out the broker's transfers, each in a `tutti-shepherd --transfer` that runs as the mapped user, and
// keeps a record of every part's folder until that is removed.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/transfer.hpp"
#include "agent/streams/stream_relay.hpp"
#include "core/net/loop.hpp"
#include "core/process/account.hpp"

namespace tutti::agent {

struct StagerSettings {
  LedgerSettings ledger;
  std::filesystem::path records;  // a folder of the agent's own
  std::filesystem::path shepherd;
  Seconds retention{0};
  std::vector<std::string> url_command;
  bool nodes_share_files = true;  // see BackendDescriptor
};

// Every call comes from the event loop's thread.
class Stager {
 public:
  Stager(net::EventLoop& loop, StagerSettings settings, const StreamRelay& relay,
         std::function<void(peer::TransferStatus)> report);

  void apply(TransferCommand command);

  // Reports each folder that the broker has not yet let go of.
  void report_folders() const;

 private:
  struct FolderRecord {
    int version = 1;
    PartRun part;
    std::string account;
    std::string scratch;
    Time expires = never;

    TUTTI_FIELDS(version, part, account, scratch, expires)
  };

  struct Helper {
    pid_t pid = 0;
    peer::TransferStep step{};
    Descriptor output;
    std::optional<net::ReadWatch> watch;
    std::string unread;
    bool is_replaced = false;  // so whatever else it says is of no interest
  };

  struct Folder {
    FolderRecord record;
    std::optional<peer::Transfer> wanted;  // until it is done
    std::unique_ptr<Helper> helper;
    int crashes = 0;
    bool is_removed = false;
  };

  void load_records();
  void save(const FolderRecord& record) const;
  void start_helpers();
  void start_helper(Folder& folder);
  void read_helper(const std::string& label);
  void take_progress(Folder& folder, peer::TransferProgress progress);
  void end_helper(Folder& folder);
  void forget(const Folder& folder);
  void remove_expired();

  net::EventLoop& loop_;
  StagerSettings settings_;
  const StreamRelay& relay_;
  std::function<void(peer::TransferStatus)> report_;
  Descriptor shepherd_;
  std::map<std::string, Folder> folders_;  // by label
  std::deque<std::string> waiting_;        // for a helper
  std::map<std::string, int> helpers_;     // how many each account has
  net::Timer expiry_;
};

// Makes the account's own folder in a scratch that only root can write to.
void prepare_scratch(const std::string& pattern, const Account& account);

}  // namespace tutti::agent
