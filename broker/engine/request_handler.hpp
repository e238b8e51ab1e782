// Where every request of a user comes in. It checks the user's rights, answers what can be answered at once,
// and passes the rest to the handler for that command.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/engine/call.hpp"
#include "broker/engine/engine.hpp"
#include "broker/engine/event_feed.hpp"
#include "broker/engine/extend.hpp"
#include "broker/engine/recovery.hpp"
#include "broker/engine/relay.hpp"
#include "broker/engine/submit.hpp"
#include "broker/engine/update.hpp"
#include "broker/engine/views.hpp"
#include "broker/engine/windows.hpp"

namespace tutti::broker {

class RequestHandler {
 public:
  // Those that do the work of a request, once it is allowed.
  struct Handlers {
    SubmitHandler submit;
    WindowsHandler windows;
    UpdateHandler update;
    ExtendHandler extend;
    AgentRelay relay;
    const Views& views;
    EventFeed& events;
    Recovery& recovery;
    Lifecycle& lifecycle;
    Scheduler& scheduler;
    Arrays& arrays;
    const DescriptionStore& descriptions;
  };

  RequestHandler(const Bounds& bounds, const Federation& federation, JobTable& jobs, const Handlers& handlers)
      : bounds_(bounds), federation_(federation), jobs_(jobs), handlers_(handlers) {}

  void handle(Caller caller, client::Request request);

  // The replies that are ready, each with its caller's route. Every request gets exactly one.
  std::vector<std::pair<std::string, client::Reply>> take_replies();

 private:
  struct OpenRequests {
    std::int64_t count = 0;
    std::size_t bytes = 0;
  };

  void on(const Call& call, client::Submit request);
  void on(const Call& call, client::FindWindows request);
  void on(const Call& call, client::ListJobs request);
  void on(const Call& call, const client::CountJobs& request);
  void on(const Call& call, const client::Show& request);
  void on(const Call& call, const client::ShowSpec& request);
  void on(const Call& call, const client::Cancel& request);
  void on(const Call& call, const client::SetPriority& request);
  void on(const Call& call, const client::Update& request);
  void on(const Call& call, const client::ReadLog& request);
  void on(const Call& call, const client::ListClusters& request);
  void on(const Call& call, const client::ListBookings& request);
  void on(const Call& call, const client::Drain& request);
  void on(const Call& call, const client::Resume& request);
  void on(const Call& call, const client::ShowPolicy& request);
  void on(const Call& call, const client::ShowUsage& request);
  void on(const Call& call, const client::ReadEvents& request);
  void on(const Call& call, const client::Recover& request);

  // Each of these refuses the call if it returns false or null. An administrator owns every job.
  [[nodiscard]] bool require_owner(const Call& call, JobId id) const;
  JobEntry* own_job(const Call& call, JobId id);
  JobEntry* own_unfinished_job(const Call& call, JobId id);

  [[nodiscard]] client::ReplyBody show(JobId id) const;

  const Bounds& bounds_;
  const Federation& federation_;
  JobTable& jobs_;
  Handlers handlers_;

  std::map<std::string, OpenRequests> open_requests_;  // by user
  std::set<JobId> being_updated_;
  std::vector<std::pair<std::string, client::Reply>> replies_;
};

}  // namespace tutti::broker
