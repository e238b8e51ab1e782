// Sends one command's jobs to the broker, and keeps track of what is known about each. A job counts as
// refused only when it is certain not to run. Whenever that is in doubt, the user is given a key with which
// the command can be repeated without making any job twice.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/command/command.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

// How the keys of the reruns that a command with this key submits begin.
std::string rerun_key_prefix(std::string_view key);

class Submission {
 public:
  // The outcome is unknown while there is neither an id nor a refusal.
  struct Entry {
    std::string file;  // empty for a job that was given as flags
    std::optional<JobId> id;
    std::optional<client::Refusal> refusal;
    std::int64_t members = 0;     // if it is an array
    std::optional<JobView> view;  // if it was asked for

    [[nodiscard]] std::vector<JobId> ids() const;
  };

  // An empty key stands for a new, random one.
  Submission(client::Requester& broker, std::string key);

  // Throws InputError if the job is too large to send.
  void add(std::string file, JobSpec job, bool with_view = false);
  // The same for a rerun of these jobs. It may be called after send(), which then sends only what is new.
  void add_rerun(std::string name, JobSpec job, std::vector<JobId> repeats);

  // Sends the jobs. If the outcome of any stays unknown, returns why.
  [[nodiscard]] std::optional<std::string> send();

  // Runs what follows once jobs may have been accepted. Any failure of it is thrown as unknown_outcome(),
  // since another exit status would pass for a refusal.
  ExitStatus follow_up(const std::function<ExitStatus()>& action) const;

  // The error with exit status 3 that gives the key.
  [[nodiscard]] CommandError unknown_outcome(std::string_view why) const;

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] bool all_accepted() const;
  [[nodiscard]] std::vector<JobId> accepted_ids() const;  // with every member of each array
  [[nodiscard]] std::string outcomes_json() const;

 private:
  void add_request(std::string file, client::Submit submit);
  void record(Entry& entry, client::ReplyBody reply);
  void confirm_refusals();

  client::Requester& broker_;
  std::string key_;
  std::vector<Entry> entries_;
  std::vector<client::RequestBody> requests_;  // of the last entries, which have yet to be answered
};

}  // namespace tutti
