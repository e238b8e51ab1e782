// A user's streams to the broker: files, and the inside of running parts. Like BrokerClient, it repeats what
// a restart of the broker has cut, and throws the errors of errors.hpp.
#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "client/session/settings.hpp"
#include "core/files/outgoing.hpp"
#include "core/requests/errors.hpp"
#include "core/stream/messages.hpp"

namespace tutti::client {

struct FetchedPart {
  std::string name;
  std::string folder;
  std::int64_t files = 0;
  std::int64_t bytes = 0;

  TUTTI_FIELDS(name, folder, files, bytes)
};

struct PartCall {
  stream::Stream stream;
  stream::Message answer;
  std::string broker_url;  // for watch_leader()
};

// Calls block, and any number of threads may make them.
class StreamClient {
 public:
  explicit StreamClient(ClientSettings settings, std::stop_token stop = {})
      : settings_(std::move(settings)), stop_(std::move(stop)) {}

  [[nodiscard]] stream::FilesInUse show_files(const stream::ShowFiles& request) const;
  void upload(const files::Outgoing& outgoing, const files::OnProgress& on_progress) const;

  // Writes each part's outputs to a folder of its name in `folder`. What a cut transfer has brought stays
  // there, for the next call to go on from.
  [[nodiscard]] std::vector<FetchedPart> fetch(const stream::Fetch& request,
                                               const std::filesystem::path& folder,
                                               const files::OnProgress& on_progress) const;

  // Returns once the part has answered, with that answer. While the part or its port is not there yet, this
  // waits for `patience` at most.
  [[nodiscard]] PartCall call(const stream::ToPart& request, Seconds patience) const;

 private:
  // `exchange` may set its second argument to say that it got somewhere, which starts the time-out anew.
  // Returns the URL of the broker that served.
  std::string repeat(
      const stream::Request& request, Seconds patience,
      const std::function<void(stream::Stream&, bool&)>& exchange) const;  // NOLINT(modernize-use-nodiscard)

  ClientSettings settings_;
  std::stop_token stop_;
};

}  // namespace tutti::client
