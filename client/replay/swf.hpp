// Reads the lines of a workload log in the Standard Workload Format (SWF).
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "client/replay/log.hpp"

namespace tutti::replay {

// Each processor in the log is taken as a node. Throws InputError.
class SwfReader {
 public:
  void add_line(std::string_view line);
  [[nodiscard]] bool has_jobs() const { return fields_per_job_.has_value(); }

  // By default the cluster has as many nodes as the header's MaxProcs, or else its MaxNodes.
  WorkloadLog finish(std::optional<std::int64_t> nodes) &&;

 private:
  struct Pieces {
    LoggedJob joined;
    bool continued = false;  // the last piece so far says that another follows
  };

  void add_comment(std::string_view comment);
  void add_record(const std::vector<double>& fields);
  void add_piece(const LoggedJob& piece, bool continued);

  std::vector<LoggedJob> records_;
  std::map<std::int64_t, Pieces> pieces_;  // by the job's number
  std::optional<std::int64_t> max_procs_;
  std::optional<std::int64_t> max_nodes_;
  std::optional<std::size_t> fields_per_job_;
};

}  // namespace tutti::replay
