// Passes parts' streams on to the broker, since compute nodes often reach nothing but their login node. It
// checks each part's key, tells the broker which part it is, and keeps no other state.
#pragma once

#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

#include "core/net/endpoint.hpp"
#include "core/protocol/streams.hpp"
#include "core/protocol/transfer.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::agent {

class StreamRelay {
 public:
  using NodeHandler =
      std::function<void(stream::Stream&, const PartRun&, const stream::ToAgent&, const std::stop_token&)>;

  // `serve_node` answers the requests that are for the agent itself, if it takes any.
  // `node_listen` is a tcp:// URL, or empty if every shepherd is on this host. Throws std::system_error.
  StreamRelay(net::BrokerEndpoint broker, peer::StreamRules rules, const std::string& node_listen,
              NodeHandler serve_node = {});

  // Where processes on this host dial, and where shepherds do.
  [[nodiscard]] const std::string& local_url() const { return local_url_; }
  [[nodiscard]] const std::string& node_url() const { return node_url_; }

  // It follows from the agent's own key, so it still serves after a restart.
  [[nodiscard]] std::string key_of(const PartRun& part) const;

  // Streams go to this broker from now on. Those to the last one are cut, since it may be frozen.
  void follow(std::string leader_url);

 private:
  struct Leader {
    std::string url;
    std::stop_source replaced;
  };

  std::string listen(const std::string& url);
  void relay(stream::Stream& part, const std::stop_token& stop) const;

  net::BrokerEndpoint broker_;
  peer::StreamRules rules_;
  NodeHandler serve_node_;
  mutable std::mutex mutex_;  // guards `leader_`
  Leader leader_{broker_.url};
  std::string local_url_;
  std::string node_url_;
  stream::StreamThreads threads_;
};

}  // namespace tutti::agent
