// What stands between a ledger and the machines: it carries out orders, and tells what it sees.
#pragma once

#include <span>
#include <string>

#include "agent/backends/spool.hpp"
#include "agent/ledger/backend_messages.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

// A back end's way to its ledger. It is called on the event loop's thread only.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_event(BackendEvent news) = 0;
  virtual void on_site_view(SiteView view) = 0;
  // All of the view that it last told has just been read from the site.
  virtual void on_site_confirmed() {}
  virtual void on_site_unreachable(std::string why) = 0;
};

struct Surroundings {
  net::EventLoop& loop;
  const Spool& spool;
  Listener& listener;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // One step's orders. Those of the first call, which may be none, are all that outlived a restart: whatever
  // else the back end finds of its own is swept. It never blocks.
  virtual void carry_out(std::span<const BackendCommand> orders) = 0;
  // For a site that is polled. It never blocks.
  virtual void refresh(SiteRefresh /*what*/) {}
};

}  // namespace tutti::agent
