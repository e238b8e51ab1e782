// The channel of a shepherd that shares the spool with its agent.
#pragma once

#include "agent/shepherd/agent_channel.hpp"
#include "agent/shepherd/part_folder.hpp"

namespace tutti::agent {

class FolderChannel final : public AgentChannel {
 public:
  // The part's folder is the current directory. Throws if that is no part's folder, or is another account's.
  FolderChannel();

  [[nodiscard]] const LaunchSpec& launch_spec() const override { return spec_; }
  [[nodiscard]] std::filesystem::path own_folder() const override;
  [[nodiscard]] LogSink& log() override { return log_; }
  [[nodiscard]] std::string stream_url() const override { return folder_.stream_url(); }
  [[nodiscard]] int wake_pipe() const override { return wake_pipe_.get(); }

  [[nodiscard]] std::optional<PartControl> control() const override { return folder_.read<PartControl>(); }
  [[nodiscard]] bool is_asked_to_listen() const override { return folder_.is_asked_to_listen(); }
  [[nodiscard]] bool is_released() const override { return folder_.is_released(); }
  [[nodiscard]] bool is_abandoned() override;
  [[nodiscard]] std::optional<int> failure() const override { return folder_.failure(); }

  [[nodiscard]] bool prepare() override;
  void set_ready(bool is_ready) override;
  [[nodiscard]] bool is_claimed() const override { return folder_.claimed().has_value(); }
  [[nodiscard]] bool claim() override { return folder_.claim(RunClaim::taken); }
  void report(const StartNote& start) override { folder_.write(start); }
  void report(const Outcome& outcome) override { folder_.write(outcome); }

 private:
  PartFolder folder_{"."};
  LaunchSpec spec_;
  LogWriter log_;
  Descriptor wake_pipe_;
  Instant stale_since_ = never;
};

}  // namespace tutti::agent
