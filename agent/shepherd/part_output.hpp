// Sends a part's standard output and standard error to its log, and to the copies that the user asked for.
#pragma once

#include <string>
#include <vector>

#include "agent/shepherd/log_writer.hpp"
#include "agent/shepherd/messages.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

class PartOutput {
 public:
  explicit PartOutput(LogSink& log) : log_(log) {}

  // Opens the log and the copies for the attempt that the signal starts. Throws std::system_error.
  void begin(const LaunchSpec& spec, const StartSignal& start_signal);

  // The descriptors to give to the command.
  [[nodiscard]] int standard_output() const;
  [[nodiscard]] int standard_error() const;

  // Call relay() when one of these can be read. It returns whether there was anything.
  [[nodiscard]] std::vector<int> sources() const;
  bool relay();

  // Call this once the command's processes are gone. Afterwards another host finds all that they wrote.
  void finish();

  // Adds a line of Tutti's own to the log.
  void log_line(const std::string& text);

 private:
  struct Stream {
    Pipe pipe;
    Descriptor copy;  // the user's own file, if any
  };

  // A file to which the site adds what the part's tasks write.
  struct FollowedFile {
    Descriptor file;
    off_t offset = 0;
  };

  void pass_on(Stream& stream, const std::string& bytes);
  static std::string read_more(FollowedFile& followed);

  LogSink& log_;
  std::vector<FollowedFile> followed_;  // standard output and then standard error
  std::vector<Stream> streams_;         // one for both, or standard output and then standard error
};

}  // namespace tutti::agent
