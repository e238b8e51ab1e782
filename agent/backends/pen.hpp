#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/backends/spool.hpp"

namespace tutti::agent {

// What the agent knows of one part.
struct PartHandle {
  PartId id;
  std::shared_ptr<const BookingSpec> contract;
  PartFolder folder;
  std::optional<Account> account;  // known once the folder is there
  Control control;
  bool control_read = false;  // as an earlier run of the agent left it
  bool control_written = true;
  bool summoned = false;  // by Prepare
  bool ready = false;     // each of these three has been told; a repeated order has it told again
  bool began = false;
  bool over = false;
  int watch = -1;
  std::string trouble;              // the last that was logged
  Instant troubled_since = never;   // the spool has failed at every look since
  std::optional<event::Lost> loss;  // given up, but its notes could not be read yet

  [[nodiscard]] const BookedPart& part() const { return contract->parts[id.part]; }
  [[nodiscard]] bool is_open() const { return account && !over; }
};

// While it lives, this thread reaches an open pen's folder with the user's rights only. The way leads through
// a descriptor, since on a local cluster the user need not be able to reach the spool.
class Visit {
 public:
  explicit Visit(const PartHandle& pen);

  const PartFolder* operator->() const { return &folder_; }

  // The last words of a shepherd that failed, or of the site's scheduler about it.
  [[nodiscard]] std::string complaint() const;

 private:
  Descriptor door_;
  PartFolder folder_;
  ActingAs user_;
};

}  // namespace tutti::agent
