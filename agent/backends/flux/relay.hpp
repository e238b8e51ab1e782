// Remote procedure calls to a Flux instance, through a few lines of Python run by the site's own `flux`. That
// keeps Tutti's build free of Flux, and a call then takes a millisecond where a command takes hundreds.
#pragma once

#include <optional>
#include <string>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/batch/json.hpp"
#include "core/process/child_process.hpp"

namespace tutti::agent {

// The instance answered a call with an error.
class FluxError : public SiteError {
 public:
  FluxError(const std::string& text, int errnum) : SiteError(text), number(errnum) {}

  int number;
};

class FluxRelay {
 public:
  // An empty URI is the one that the agent inherited, or else the system instance's.
  FluxRelay(std::string uri, const std::stop_token& stop, Seconds timeout = Seconds{20});

  // Throws FluxError, or SiteError if there is no answer. The next call then connects anew.
  Json call(const std::string& topic, const Json& payload = Json::object()) {
    return exchange(topic, payload, true);
  }

  // As call(), but returns nothing if Flux answers with one of these error numbers.
  std::optional<Json> call_unless(std::initializer_list<int> errors, const std::string& topic,
                                  const Json& payload);

  // Sends a request that gets no response.
  void notify(const std::string& topic, const Json& payload) { exchange(topic, payload, false); }

  // Runs `flux` with these arguments in a clean environment. Throws a SiteError that has its kind.
  std::string run(std::vector<std::string> words, const std::optional<Account>& user = {},
                  std::string_view input = {});

 private:
  Json exchange(const std::string& topic, const Json& payload, bool answered);
  [[nodiscard]] Invocation flux(std::vector<std::string> words, const std::optional<Account>& user) const;

  std::string uri_;
  const std::stop_token& stop_;
  Seconds timeout_;
  std::optional<ChildProcess> relay_;
};

}  // namespace tutti::agent
