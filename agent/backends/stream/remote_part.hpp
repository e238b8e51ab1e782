// Stands in at a part's folder for shepherds that cannot reach it, one on each of the part's nodes. It merges
// what they report into the notes that a single shepherd would write.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/shepherd/log_writer.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "agent/shepherd/remote_messages.hpp"

namespace tutti::agent {

// Any thread may use this. Calls throw std::runtime_error if the folder fails.
//
// Only the claims and the lengths of the logs are stored. The shepherds repeat the rest when they reconnect.
class RemotePart {
 public:
  RemotePart(PartFolder folder, LaunchSpec spec, std::int64_t nodes);

  [[nodiscard]] const LaunchSpec& spec() const { return spec_; }
  [[nodiscard]] std::int64_t nodes() const { return std::ssize(nodes_); }

  // A byte is written to the pipe whenever the node's directions may have changed.
  void watch(const stream::ToAgent& node, const std::shared_ptr<const Pipe>& wake);
  // Call this when the agent has changed the folder.
  void read_folder();

  [[nodiscard]] NodeDirections directions_for(const stream::ToAgent& node) const;
  void take_report(const stream::ToAgent& node, NodeReport report);
  // The stream that was woken through this pipe has broken.
  void lose(const stream::ToAgent& node, const Pipe& wake);

  // Both return how many bytes of that node's log have been taken in all.
  [[nodiscard]] std::int64_t log_length(const stream::ToAgent& node) const;
  std::int64_t add_to_log(const stream::ToAgent& node, std::string_view bytes);

  // Whether this shepherd runs the node's command, and the part has not ended.
  [[nodiscard]] bool is_running_on(const stream::ToAgent& node) const;

 private:
  struct Node {
    std::weak_ptr<const Pipe> wake;
    std::optional<std::string> claimant;
    NodeReport report;
    std::int64_t log_length = 0;
  };

  void claim(const stream::ToAgent& node);
  void merge_reports();
  [[nodiscard]] bool decides(std::size_t index) const;
  [[nodiscard]] LogWriter& log();
  [[nodiscard]] std::filesystem::path file_of(const char* kind, std::int64_t node) const;
  void wake_all() const;

  PartFolder folder_;
  LaunchSpec spec_;

  mutable std::mutex mutex_;
  std::vector<Node> nodes_;
  NodeDirections common_;
  bool is_ready_ = false;
  bool has_started_ = false;
  bool is_withdrawn_ = false;
  std::optional<LogWriter> log_;
};

}  // namespace tutti::agent
