#include "tests/sites/slurm_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "core/model/text.hpp"

namespace tutti::test {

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
  await_site(what, file("log"), condition);
}

}  // namespace tutti::test
