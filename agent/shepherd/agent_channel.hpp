// A shepherd's way to its agent: the part's folder in a shared spool, or a stream where there is none.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "agent/shepherd/log_writer.hpp"
#include "agent/shepherd/messages.hpp"

namespace tutti::agent {

// A call that fails throws std::system_error, and may be repeated.
class AgentChannel {
 public:
  virtual ~AgentChannel() = default;

  [[nodiscard]] virtual const LaunchSpec& launch_spec() const = 0;
  // A folder of the shepherd's own, by its whole path.
  [[nodiscard]] virtual std::filesystem::path own_folder() const = 0;
  [[nodiscard]] virtual LogSink& log() = 0;
  // Where the agent takes the part's other streams now.
  [[nodiscard]] virtual std::string stream_url() const = 0;

  // This can be read when the agent may have said something. A channel may miss that, so the caller polls
  // too.
  [[nodiscard]] virtual int wake_pipe() const = 0;

  // ---- From the agent

  [[nodiscard]] virtual std::optional<PartControl> control() const = 0;
  [[nodiscard]] virtual bool is_asked_to_listen() const = 0;
  [[nodiscard]] virtual bool is_released() const = 0;
  // Whether the agent has removed the part. This never throws.
  [[nodiscard]] virtual bool is_abandoned() = 0;
  // The exit code of the first copy that has failed under a node shepherd.
  [[nodiscard]] virtual std::optional<int> failure() const { return std::nullopt; }
  // Where each node has a shepherd like this one: how the part ends, once one of them has decided that.
  [[nodiscard]] virtual std::optional<Outcome> decided_outcome() const { return std::nullopt; }

  // ---- To the agent

  // Gets all that the part needs before it can be ready, and returns whether that is done. Throws
  // std::runtime_error if it never will be.
  [[nodiscard]] virtual bool prepare() = 0;
  virtual void set_ready(bool is_ready) = 0;

  [[nodiscard]] virtual bool is_claimed() const = 0;
  // Returns whether the part's command is this shepherd's to run.
  [[nodiscard]] virtual bool claim() = 0;

  virtual void report(const StartNote& start) = 0;
  virtual void report(const Outcome& outcome) = 0;
  // Whether the shepherd may exit, now that it has reported the outcome.
  [[nodiscard]] virtual bool has_delivered(bool /*is_terminated*/) const { return true; }
};

}  // namespace tutti::agent
