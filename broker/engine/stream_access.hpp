// Decides who may have a stream to what. The streams themselves are served outside the engine.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/model/job_array.hpp"
#include "core/protocol/streams.hpp"
#include "core/protocol/transfer.hpp"

namespace tutti::broker {

class Clock;
class Federation;
class Job;
class JobTable;
struct PlannedPart;

// Who has opened a stream: a user, or a part by way of its cluster's agent.
struct StreamCaller {
  std::string member;
  bool administrator = false;
  std::optional<PartRun> part;
};

// The ways by which a caller may reach a running part. At least one is open.
struct PartRoute {
  PartRun part;
  bool direct = false;
  bool relayed = false;
};

// What a user's unfinished jobs need of the broker's files.
struct FilesNeeded {
  std::set<std::string> trees;
  std::set<JobId> jobs;  // their outputs, and what they keep
};

// Every function but the last throws stream::Refused.
class StreamAccess {
 public:
  StreamAccess(const Clock& clock, Federation& federation, const JobTable& jobs)
      : clock_(clock), federation_(federation), jobs_(jobs) {}

  // The part is also told to listen for calls. A part that is about to start is refused as busy.
  PartRoute route(const StreamCaller& caller, const stream::ToPart& request);

  // The files of the calling part, if that step of its transfer is under way.
  [[nodiscard]] PartFiles files_of(const StreamCaller& caller, peer::TransferStep step) const;

  // For an input of a whole array: for each member, its index and the id of the job that has its outputs.
  // That is the member's latest rerun, if it did not complete itself.
  [[nodiscard]] std::vector<ArrayMember> sources_of(const Input& input) const;
  void require_running(const StreamCaller& caller) const;

  // The user whose store has the job's outputs.
  [[nodiscard]] std::string owner_of_outputs(const StreamCaller& caller, JobId job) const;

  [[nodiscard]] FilesNeeded needed_by(const std::string& user) const;

 private:
  [[nodiscard]] const Job& job_of(const StreamCaller& caller) const;
  [[nodiscard]] const PlannedPart& running_part(const Job& job, const std::string& name, bool waits) const;

  const Clock& clock_;
  Federation& federation_;
  const JobTable& jobs_;
};

}  // namespace tutti::broker
