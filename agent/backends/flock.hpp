// The agent's side of its shepherds, wherever they run. It writes orders into parts' folders and turns the
// notes that it finds there into news. Getting a shepherd started is the back end's business.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/backends/pen.hpp"

namespace tutti::agent {

class ShepherdMonitor {
 public:
  struct Hooks {
    std::function<void(LaunchSpec&, const PartHandle&)> adapt;  // a plan, before it is written
    std::function<void(BackendEvent)> tell;
  };

  // Notes from another host cannot be watched for, so they are looked for this often.
  ShepherdMonitor(const Surroundings& surroundings, Millis poll, Hooks hooks);

  // Takes an order in. Nothing reaches the disk until flush(), when the whole batch is known.
  void note(const BackendCommand& order);

  // Makes sure that the part gets a folder. Prepare, Start and Stop do so themselves.
  PartHandle& pen(const std::shared_ptr<const BookingSpec>& contract, std::size_t part);

  // Returns the parts that were named since the last call. The first call sweeps the folders of all others.
  std::vector<PartId> flush();

  // Reads a part's notes now.
  void look(const PartId& id);

  // Its shepherd is gone, and no other will come. Unless that left an outcome, the part was lost, or never
  // began. If the spool is in trouble, the news waits until it can be read.
  void give_up(const PartId& id, event::Lost loss);
  void give_up(const PartId& id, const std::string& why) { give_up(id, event::Lost{why}); }

  [[nodiscard]] const std::map<PartId, PartHandle>& pens() const { return pens_; }

 private:
  void attend(PartHandle& pen);
  void open(PartHandle& pen);
  void read_notes(PartHandle& pen);
  void settle_loss(PartHandle& pen);
  void conclude(PartHandle& pen, BackendEvent news);
  void dispose(const BookingSpec& contract);
  void sweep();
  void on_file_events();
  void on_poll();

  const Spool& spool_;
  Millis poll_;
  Hooks hooks_;
  std::map<PartId, PartHandle> pens_;
  std::vector<PartId> touched_;
  std::int64_t polls_ = 0;
  bool swept_ = false;
  Descriptor inotify_;
  std::map<int, PartId> watched_;
  std::optional<net::ReadWatch> events_;
  net::Timer poller_;
};

}  // namespace tutti::agent
