// The channel to shepherds that share a file system with the agent. Each part is a folder in the spool.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "agent/backends/shepherd_channel.hpp"
#include "agent/backends/spool/spool.hpp"
#include "agent/backends/spool/user_folder_access.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

class SpoolChannel : public ShepherdChannel {
 public:
  // `stream_key_of` is empty if shepherds are to have no streams.
  using KeyMaker = std::function<std::string(const PartRun&)>;
  SpoolChannel(net::EventLoop& loop, const Spool& spool, KeyMaker stream_key_of = {});

  [[nodiscard]] bool has_part(const PartId& id) const override;
  [[nodiscard]] std::vector<PartId> parts() const override { return spool_.folders(); }
  void create(const PartId& id, const std::string& part_name, LaunchSpec spec,
              const Account& account) override;
  void attach(const PartId& id, const Account& account, std::function<void()> on_change) override;
  void detach(const PartId& id) override;
  void remove(const PartId& id) override;

  [[nodiscard]] ShepherdAddress address_of(const PartId& id) const override;
  [[nodiscard]] std::filesystem::path part_directories() const override { return spool_.part_directories(); }
  [[nodiscard]] std::optional<std::string> find_access_problem(const Account& account) const override;

  void send_control(const PartId& id, const PartControl& control) override;
  void reserve_new_end(const PartId& id) override { spool_.folder(id).reserve_new_end(); }
  [[nodiscard]] std::optional<PartControl> last_control(const PartId& id) const override;
  [[nodiscard]] bool withdraw_claim(const PartId& id) override;
  void release(const PartId& id) const override;
  void ask_to_listen(const PartId& id) const override;

  [[nodiscard]] std::optional<RunClaim> claim(const PartId& id) const override;
  [[nodiscard]] std::optional<ReadyNote> ready_note(const PartId& id) const override;
  [[nodiscard]] std::optional<StartNote> start_note(const PartId& id) const override;
  [[nodiscard]] std::optional<Outcome> outcome(const PartId& id) const override;
  [[nodiscard]] std::string error_output(const PartId& id) const override;
  [[nodiscard]] bool has_local_shepherd(const PartId& id) const override;
  [[nodiscard]] std::string describe_vanished_part() const override;

  [[nodiscard]] std::variant<client::Refusal, client::Log> read_log(const LogRead& request) const override;
  void renew_log(JobId job, const std::string& part_name) override { spool_.renew_log(job, part_name); }

 private:
  struct Attachment {
    Account account;
    int watch = -1;  // inotify's number for the folder's run/ directory
  };

  [[nodiscard]] UserFolderAccess as_user(const PartId& id) const;
  void on_file_events();

  const Spool& spool_;
  KeyMaker stream_key_of_;
  std::map<PartId, Attachment> attached_;
  Descriptor inotify_;                            // sees only what is written on this host
  std::map<int, std::function<void()>> watches_;  // each part's `on_change`
  std::optional<net::ReadWatch> inotify_watch_;
};

}  // namespace tutti::agent
