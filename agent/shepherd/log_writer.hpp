// Writes a part's log, and keeps it within its allowance by leaving out the middle.
//
// The allowance is the site's limit, or less on a spool that is short of room: the logs of one job together
// take at most a third of what is free beyond the spool's reserve. So any number of floods leave room for
// the next job.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "agent/shepherd/log_files.hpp"
#include "agent/shepherd/messages.hpp"

namespace tutti::agent {

// Takes a part's output.
class LogSink {
 public:
  virtual ~LogSink() = default;

  virtual void begin(std::int64_t attempt) = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
};

class LogWriter final : public LogSink {
 public:
  // These three throw std::system_error. A job's first attempt empties the log, and a later one adds to it.
  explicit LogWriter(const LaunchSpec& spec);
  void begin(std::int64_t attempt) override;
  void resume();  // the attempt that another writer has begun

  // What cannot be written, as on a full disk, is held in memory and tried again at the next call. Beyond a
  // mebibyte of that, the oldest is left out. So the command never waits for room.
  void write(std::string_view bytes) override;

  // Afterwards another host finds all that was kept, and can tell how much was not.
  void finish() override;

 private:
  void write_some();
  void measure_allowance();
  void start_segment(std::int64_t offset);
  void remove_old_segments();
  void hold_at_most(std::int64_t bytes);
  [[nodiscard]] std::int64_t room_in_segment() const;
  [[nodiscard]] std::int64_t unwritten_offset() const { return end_ - std::ssize(unwritten_); }

  LogFiles files_;
  std::int64_t limit_;
  std::int64_t logs_of_job_;
  std::vector<LogSegment> segments_;  // the head, and then the tail
  Descriptor file_;                   // the last of those, open for appending
  std::int64_t end_ = 0;              // the offset after all that the part has printed
  std::string unwritten_;
  std::int64_t allowance_ = 0;
  std::int64_t measure_at_ = 0;  // the offset at which to look at the spool's room again
  bool failing_ = false;
  bool finishing_ = false;
};

}  // namespace tutti::agent
