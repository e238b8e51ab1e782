#include "tests/sites/slurm_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>
#include <thread>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti::test {

std::optional<std::string> find_missing(const Words& programs) {
  for (const std::string& program : programs) {
    if (execute({"sh", "-c", "command -v " + program}).exit_code != 0) return program + " is not installed";
  }
  return {};
}

SlurmFolder::SlurmFolder() {
  std::filesystem::permissions(path(), static_cast<std::filesystem::perms>(0755));
  std::random_device random;
  std::string key;
  while (key.size() < 128) key += std::to_string(random());
  create_file(file("munge.key"), key, 0600);
  munge_ = start({"munged", "--foreground", "--force", "--origin=127.0.0.1", "--socket=" + file("munge"),
                  "--key-file=" + file("munge.key"), "--pid-file=" + file("munge.pid"),
                  "--seed-file=" + file("munge.seed")});
  await("munged", [&] { return exists(path() / "munge"); });
}

std::unique_ptr<BackgroundProcess> SlurmFolder::start(Words daemon, Variables env) const {
  env["SLURM_CONF"] = file("slurm.conf");
  env.merge(test_environment());
  return std::make_unique<BackgroundProcess>(std::move(daemon), std::move(env), file("log"));
}

ProcessResult SlurmFolder::attempt(const Words& command) const {
  return execute(command, {{"SLURM_CONF", file("slurm.conf")}, {"SLURM_TIME_FORMAT", "%s"}}, path());
}

std::string SlurmFolder::run(const Words& command) const {
  const ProcessResult finished = attempt(command);
  if (finished.exit_code != 0) {
    throw std::runtime_error(
        fmt::format("{}: {}{}", fmt::join(command, " "), finished.output, finished.errors));
  }
  return std::string(trimmed(finished.output));
}

void SlurmFolder::await(const std::string& what, const std::function<bool()>& condition) const {
  const auto deadline = std::chrono::steady_clock::now() + Seconds{90};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(
          fmt::format("Slurm: gave up waiting for {}\n{}", what, read_file(file("log"), 16 * mebibyte)));
    }
    std::this_thread::sleep_for(Millis{100});
  }
}

}  // namespace tutti::test
