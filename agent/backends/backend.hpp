// A back end stands between the ledger and a cluster's machines. It carries out the ledger's commands, and
// reports events and the state of the site. See docs/backends.md.
#pragma once

#include <span>
#include <string>

#include "agent/backends/shepherd_channel.hpp"
#include "agent/backends/site_marks.hpp"
#include "agent/ledger/backend_messages.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

// A back end's way to its ledger. Call it on the event loop's thread only.
class BackendListener {
 public:
  virtual ~BackendListener() = default;

  virtual void on_event(BackendEvent event) = 0;
  // The site's nodes, load or rules have changed.
  virtual void on_site_view(SiteView view) = 0;
  // Everything in the view that was last reported has just been read from the site again.
  virtual void on_site_confirmed() {}
  // The site cannot be used until the next view is reported.
  virtual void on_site_unreachable(std::string why) = 0;
};

// What the agent lends to a back end. All of it outlives the back end.
struct BackendContext {
  net::EventLoop& loop;
  ShepherdChannel& channel;
  const SiteMarks& marks;
  BackendListener& listener;
};

// Both calls come from the event loop's thread, and must never wait for the site.
class Backend {
 public:
  virtual ~Backend() = default;

  // Carries out the commands of one step of the ledger. The first call, which may have no commands, names
  // every booking that survived a restart. The back end removes whatever else it finds of its own.
  virtual void apply(std::span<const BackendCommand> commands) = 0;

  // Asks a back end that polls its site to read it now.
  virtual void refresh(SiteRefresh /*what*/) {}
};

}  // namespace tutti::agent
