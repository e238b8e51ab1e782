// Where one private Slurm keeps its files and its log, and how its daemons and commands are run.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tests/sites/site_programs.hpp"

namespace tutti::test {

class SlurmFolder {
 public:
  // Starts the munged that all its daemons and commands trust.
  SlurmFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return folder_.path(); }
  [[nodiscard]] std::string file(const std::string& name) const { return path() / name; }

  [[nodiscard]] std::unique_ptr<BackgroundProcess> start(Words daemon, Variables env = {}) const;

  // With times in epoch seconds. `run` returns the output, trimmed, and throws if the command fails.
  [[nodiscard]] ProcessResult attempt(const Words& command) const;
  std::string run(const Words& command) const;

  // Throws, with the log, after a minute or so.
  void await(const std::string& what, const std::function<bool()>& condition) const;

 private:
  ScratchFolder folder_;
  std::unique_ptr<BackgroundProcess> munge_;
};

}  // namespace tutti::test
