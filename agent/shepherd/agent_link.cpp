#include "agent/shepherd/agent_link.hpp"

#include "core/stream/sockets.hpp"
#include "core/stream/stream_threads.hpp"
#include "core/stream/tls.hpp"

namespace tutti::agent {

stream::Stream AgentLink::open(stream::Request request, const std::stop_token& stop) const {
  stream::Stream opened = stream::dial(url(), stop);
  opened.secure(stream::Tls::as_client({part.identity(), key}));
  stream::send(opened, stream::Opening{.request = std::move(request)});
  return opened;
}

void keep_trying(const std::function<void()>& attempt,
                 const std::function<void(const std::string&)>& on_delay, const std::stop_token& stop) {
  constexpr Millis first_pause{20};
  constexpr Millis longest_pause{1000};
  for (Millis pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
    try {
      return attempt();
    } catch (const stream::LinkError& error) {
      on_delay(error.what());
    } catch (const stream::Refused& refused) {
      if (!refused.is_busy()) throw;
      on_delay(refused.what());
    }
    if (!stream::pause_for(pause, stop)) return;
  }
}

}  // namespace tutti::agent
