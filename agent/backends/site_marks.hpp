// How an agent recognises, also after a crash, the jobs and reservations that it has made in a batch system.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "agent/backends/part_id.hpp"

namespace tutti::agent {

class SiteMarks {
 public:
  // Each mark is an empty file in `directory`, which must exist.
  SiteMarks(std::filesystem::path directory, std::string tag)
      : directory_(std::move(directory)), tag_(std::move(tag)) {}

  // A random word in the name of everything that this agent makes. It stays the same across restarts.
  [[nodiscard]] const std::string& tag() const { return tag_; }

  // A mark says that the batch system may have a job or a reservation for the part. It is added before either
  // is made, and removed only once both are known to be gone, which may be long after the booking.
  void add(const PartId& id) const;
  void remove(const PartId& id) const;
  [[nodiscard]] std::vector<PartId> list() const;

 private:
  std::filesystem::path directory_;
  std::string tag_;
};

// The parts whose labels are the names of entries in the directory. None if it cannot be read.
std::vector<PartId> parts_named_in(const std::filesystem::path& directory);

}  // namespace tutti::agent
