// A real Flux instance of two brokers on local sockets, private to one test.
#pragma once

#include <optional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

class FluxInstance {
 public:
  // Why no instance can be started on this host. Nothing if one can.
  static std::optional<std::string> skip_reason();

  // `config` is TOML, added to a backfilling queue policy. `options` go to `flux start`.
  explicit FluxInstance(const std::string& config = "", Words options = {});
  ~FluxInstance();

  [[nodiscard]] const std::string& uri() const { return uri_; }
  [[nodiscard]] std::string source() const { return "flux:" + uri_; }

  // The `source` of an agent that runs on another node than the first.
  [[nodiscard]] std::string source_on_rank_1() const {
    return "flux:" + run({"exec", "--rank=1", "flux", "getattr", "local-uri"});
  }

  // The instance comes back at the same URI, and knows its jobs again unless it has lost its state.
  void stop();
  void start();
  void lose_state() const;

  // Replaces Fluxion with flux-core's own simple scheduler.
  void replace_fluxion() const;

  // Runs `flux` with these arguments. Returns its output, trimmed, and throws if it fails.
  std::string run(Words words) const;

  // The process id of the instance's first broker.
  [[nodiscard]] pid_t pid() const { return std::stoi(run({"getattr", "broker.pid"})); }

 private:
  Words options_;
  ScratchFolder folder_;
  std::optional<BackgroundProcess> start_;
  std::string uri_;
};

}  // namespace tutti::test
