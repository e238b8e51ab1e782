#include "tests/sites/flux_instance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti::test {
namespace {

// Writes the instance's URI to a file, and runs until that file is removed.
constexpr const char* initial_program =
    R"(echo "$FLUX_URI" >"$1.new"; mv "$1.new" "$1"; while test -e "$1"; do sleep 0.2; done)";

}  // namespace

std::optional<std::string> FluxInstance::skip_reason() {
  if (execute({"sh", "-c", "command -v flux"}).exit_code != 0) return "flux is not on PATH";
  return {};
}

FluxInstance::FluxInstance(const std::string& config, Words options) : options_(std::move(options)) {
  const std::filesystem::path& folder = folder_.path();
  std::filesystem::permissions(folder, static_cast<std::filesystem::perms>(0755));
  create_file(folder / "flux.toml", "[sched-fluxion-qmanager]\nqueue-policy = \"easy\"\n" + config, 0644);
  start();
}

FluxInstance::~FluxInstance() {
  execute({"flux", "cancel", "--all", "--quiet"}, {{"FLUX_URI", uri_}});
  stop();
}

void FluxInstance::start() {
  const std::filesystem::path& folder = folder_.path();
  std::filesystem::remove_all(folder / "run");
  for (const char* name : {"run", "state"}) std::filesystem::create_directory(folder / name);
  Words command{"flux",
                "start",
                "--test-size=2",
                "-Sbroker.quorum=2",
                "--test-rundir=" + (folder / "run").string(),
                "-Sstatedir=" + (folder / "state").string(),
                "--config-path=" + (folder / "flux.toml").string()};
  command.insert(command.end(), options_.begin(), options_.end());
  command.insert(command.end(), {"sh", "-c", initial_program, "sh", folder / "uri"});
  start_.emplace(command, test_environment(), folder / "log");
  for (int tries = 0; !exists(folder / "uri"); ++tries) {
    if (tries == 1200 || start_->wait(Millis{100}))
      throw std::runtime_error("Flux did not start:\n" + read_file(folder / "log", mebibyte));
  }
  uri_ = trimmed(read_file(folder / "uri", 4096));
}

void FluxInstance::stop() {
  std::filesystem::remove(folder_.path() / "uri");
  start_->wait(Seconds{60});
}

void FluxInstance::lose_state() const { std::filesystem::remove_all(folder_.path() / "state"); }

void FluxInstance::replace_fluxion() const {
  run({"module", "remove", "sched-fluxion-qmanager"});
  run({"module", "remove", "sched-fluxion-feasibility"});
  run({"module", "remove", "sched-fluxion-resource"});
  run({"module", "load", "sched-simple"});
}

std::string FluxInstance::run(Words words) const {
  words.insert(words.begin(), "flux");
  const ProcessResult finished = execute(words, {{"FLUX_URI", uri_}}, folder_.path());
  if (finished.exit_code != 0)
    throw std::runtime_error(fmt::format("{}: {}", fmt::join(words, " "), finished.errors));
  return std::string(trimmed(finished.output));
}

}  // namespace tutti::test
