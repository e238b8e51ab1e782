// Serves the streams of shepherds that share no file system with the agent: their directions, reports and
// logs, and their parts' files.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "agent/backends/spool/spool.hpp"
#include "agent/backends/stream/remote_part.hpp"
#include "agent/ledger/site_view.hpp"

namespace tutti::agent {

// Any thread may use this.
class NodeServer {
 public:
  // Both must outlive this object.
  NodeServer(const Spool& spool, const LedgerSettings& settings) : spool_(spool), settings_(settings) {}

  // The stream has shown the key of `run`. Throws std::runtime_error.
  void serve(stream::Stream& stream, const PartRun& run, const stream::ToAgent& node,
             const std::stop_token& stop);

  // A shepherd that was ready for an earlier agent could not get the go until it has come back.
  void retract_stale_ready_notes();

  // Passes on whatever the agent has changed in the part's folder, or that the folder is gone.
  void notify(const PartId& id);

 private:
  // Null if there is no such part.
  [[nodiscard]] std::shared_ptr<RemotePart> find(const PartId& id, const PartRun& run,
                                                 const stream::ToAgent& node);
  void send_inputs(stream::Stream& stream, const RemotePart& part) const;
  void take_outputs(stream::Stream& stream, const RemotePart& part, const stream::ToAgent& node) const;

  const Spool& spool_;
  const LedgerSettings& settings_;
  std::mutex mutex_;
  std::map<PartId, std::shared_ptr<RemotePart>> parts_;
};

}  // namespace tutti::agent
