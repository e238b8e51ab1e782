// A real Flux instance of two brokers on local sockets, private to one test.
#pragma once

#include <optional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

class FluxInstance {
 public:
  // Why none can be started here, if so.
  static std::optional<std::string> obstacle();

  // `config` is TOML, added to a backfilling queue policy. `options` go to `flux start`.
  explicit FluxInstance(const std::string& config = "", Words options = {});
  ~FluxInstance();

  [[nodiscard]] const std::string& uri() const { return uri_; }
  [[nodiscard]] std::string source() const { return "flux:" + uri_; }

  // As an agent on another node than the first sees it.
  [[nodiscard]] std::string source_on_rank_1() const {
    return "flux:" + run({"exec", "--rank=1", "flux", "getattr", "local-uri"});
  }

  // It comes back at the same URI, and knows its jobs again unless it has lost its state.
  void stop();
  void start();
  void lose_state() const;

  // With flux-core's own scheduler.
  void replace_fluxion() const;

  // `flux` with these words. Returns its output, trimmed; throws if it fails.
  std::string run(Words words) const;

  // Of the instance's first broker.
  [[nodiscard]] pid_t pid() const { return std::stoi(run({"getattr", "broker.pid"})); }

 private:
  Words options_;
  ScratchFolder folder_;
  std::optional<BackgroundProcess> start_;
  std::string uri_;
};

}  // namespace tutti::test
