// The channel of a shepherd that shares no file system with its agent, as in a pod.
#pragma once

#include <future>
#include <thread>

#include "agent/shepherd/agent_channel.hpp"
#include "agent/shepherd/remote_files.hpp"
#include "agent/shepherd/remote_session.hpp"

namespace tutti::agent {

struct RemoteNode {
  std::string agent_url;
  ShepherdTicket ticket;
  std::int64_t index = 0;  // among the part's nodes
  std::int64_t count = 1;
  std::filesystem::path folder;  // an empty one, for the shepherd's files and for a part's fresh folder
};

class RemoteChannel final : public AgentChannel {
 public:
  // Throws std::runtime_error if the agent does not give it a part.
  explicit RemoteChannel(RemoteNode node);

  [[nodiscard]] const LaunchSpec& launch_spec() const override { return spec_; }
  [[nodiscard]] std::filesystem::path own_folder() const override { return node_.folder; }
  [[nodiscard]] LogSink& log() override { return session_; }
  [[nodiscard]] std::string stream_url() const override { return node_.agent_url; }
  [[nodiscard]] int wake_pipe() const override { return session_.wake_pipe(); }

  [[nodiscard]] std::optional<PartControl> control() const override { return session_.directions().control; }
  [[nodiscard]] bool is_asked_to_listen() const override { return session_.directions().listen; }
  [[nodiscard]] bool is_released() const override { return true; }
  [[nodiscard]] bool is_abandoned() override { return session_.directions().is_abandoned; }
  [[nodiscard]] std::optional<Outcome> decided_outcome() const override;

  [[nodiscard]] bool prepare() override;
  void set_ready(bool is_ready) override;
  [[nodiscard]] bool is_claimed() const override { return session_.directions().has_claim.has_value(); }
  [[nodiscard]] bool claim() override;
  void report(const StartNote& start) override;
  // Sends the part's outputs first.
  void report(const Outcome& outcome) override;
  [[nodiscard]] bool has_delivered(bool is_terminated) const override;

 private:
  [[nodiscard]] stream::ToAgent request(stream::ToAgent::Purpose purpose) const;
  void get_inputs(const std::stop_token& stop);
  void put_outputs();

  RemoteNode node_;
  std::string instance_;
  AgentLink agent_;
  RemoteSession session_;
  LaunchSpec spec_;
  bool has_started_ = false;
  std::optional<FolderBaseline> baseline_;
  std::future<void> inputs_;
  std::jthread getting_inputs_;
};

}  // namespace tutti::agent
