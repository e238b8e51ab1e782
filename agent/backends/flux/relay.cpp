#include "agent/backends/flux/relay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "agent/backends/batch/site_command.hpp"
#include "agent/backends/flux/reasons.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr const char* relay_program =
#include "relay.py.inc"
    ;

}  // namespace

FluxRelay::FluxRelay(std::string uri, const std::stop_token& stop, Seconds timeout)
    : uri_(std::move(uri)), stop_(stop), timeout_(timeout) {
  const char* inherited = std::getenv("FLUX_URI");
  if (uri_.empty() && inherited != nullptr) uri_ = inherited;
}

Invocation FluxRelay::flux(std::vector<std::string> words, const std::optional<Account>& user) const {
  words.insert(words.begin(), "flux");
  Invocation command{
      .argv = std::move(words), .env = login_environment(user.value_or(Account{})), .account = user};
  if (!uri_.empty()) command.env["FLUX_URI"] = uri_;
  return command;
}

std::string FluxRelay::run(std::vector<std::string> words, const std::optional<Account>& user,
                           std::string_view input) {
  try {
    return run_site_command(flux(std::move(words), user), {timeout_, stop_}, input);
  } catch (const SiteError& error) {
    throw classify_flux_error(error);
  }
}

Json FluxRelay::exchange(const std::string& topic, const Json& payload, bool answered) {
  try {
    if (!relay_) relay_.emplace(flux({"python", "-c", relay_program}, {}));
  } catch (const std::system_error& error) {
    throw SiteError(fmt::format("{}; see that it is installed and on the agent's PATH", error.what()),
                    SiteError::Kind::unanswered);
  }
  const std::optional<std::string> line =
      relay_->ask(json_text(Json::array({topic, payload, answered})), {timeout_, stop_});
  Json answer = Json::parse(line.value_or(""), nullptr, false);
  if (!answer.is_object()) {
    const std::string said(trimmed(relay_->finish("", {Millis{100}, stop_}).errors).substr(0, 300));
    relay_.reset();
    throw SiteError(fmt::format("Flux does not answer at {}{}{}", uri_.empty() ? "its default URI" : uri_,
                                said.empty() ? "" : ": ", said),
                    SiteError::Kind::unanswered);
  }
  if (answer.contains("result")) return std::move(answer["result"]);

  const int number = answer.value("errno", 0);
  const std::string text = fmt::format("Flux: {}: {}", topic, answer.value("error", ""));
  if (number != ECONNRESET && number != EPIPE) throw FluxError(text, number);
  relay_.reset();
  throw SiteError(text, SiteError::Kind::unanswered);
}

std::optional<Json> FluxRelay::call_unless(std::initializer_list<int> errors, const std::string& topic,
                                           const Json& payload) {
  try {
    return call(topic, payload);
  } catch (const FluxError& error) {
    if (std::ranges::find(errors, error.number) == errors.end()) throw;
    return {};
  }
}

}  // namespace tutti::agent
