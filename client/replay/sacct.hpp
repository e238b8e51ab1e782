// Reads the lines that Slurm's `sacct -P` or `sacct -p` prints, as a workload log.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/replay/log.hpp"
#include "client/replay/sacct_columns.hpp"

namespace tutti::replay {

// Whether this line, which comes before any job's, shows that the log is sacct's.
bool starts_sacct_output(std::string_view line);

// A job's size is its nodes or, in a log that has only CPUs, its CPUs. Throws InputError.
class SacctReader {
 public:
  explicit SacctReader(std::string_view header);

  void add_line(std::string_view line);

  // By default the cluster has as many nodes as the log's jobs ever used at once.
  WorkloadLog finish(std::optional<std::int64_t> nodes) &&;

 private:
  using Fields = std::span<const std::string_view>;
  using Column = std::optional<SacctColumn>;

  template <class Parser>
  auto read(Fields fields, Column column, Parser parse) const;
  [[nodiscard]] std::optional<Seconds> run_time(Fields fields) const;
  [[nodiscard]] std::optional<Seconds> start_time(Fields fields, Seconds run) const;
  [[nodiscard]] std::int64_t most_nodes_in_use() const;

  SacctColumns columns_;
  SacctColumn id_;
  SacctColumn submit_;
  SacctColumn size_;
  Column raw_id_;
  Column start_;
  Column end_;
  Column elapsed_;
  Column limit_;
  Column state_;

  std::vector<LoggedJob> records_;
  std::vector<std::optional<Seconds>> starts_;           // of `records_`
  std::unordered_map<std::string, std::size_t> places_;  // in `records_`, by id and time of submission
};

}  // namespace tutti::replay
