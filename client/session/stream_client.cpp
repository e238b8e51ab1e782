#include "client/session/stream_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "client/session/leader_search.hpp"
#include "core/files/digest.hpp"
#include "core/files/unpack.hpp"
#include "core/net/broker_stream.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::client {
namespace {

namespace fs = std::filesystem;
using SteadyClock = std::chrono::steady_clock;

constexpr Millis pause_between_tries{100};

// A transfer that has begun is worth a longer wait than a request is.
constexpr Seconds wait_to_resume = std::chrono::minutes{5};

}  // namespace

std::string StreamClient::repeat(const stream::Request& request, Seconds patience,
                                 const std::function<void(stream::Stream&, bool&)>& exchange) const {
  const auto busy_until = SteadyClock::now() + std::min<Seconds>(patience, std::chrono::years{10});
  auto deadline = SteadyClock::now() + settings_.timeout;
  ClientSettings known = settings_;
  bool may_be_standby = !known.broker.other_urls.empty();
  do {
    bool has_progressed = false;
    try {
      std::string url = may_be_standby ? find_leader(known, deadline, stop_) : known.broker.url;
      stream::Stream broker = net::open_stream(known.broker.at(url), {.request = request}, stop_,
                                               std::chrono::ceil<Seconds>(settings_.timeout));
      exchange(broker, has_progressed);
      return url;
    } catch (const stream::Refused& refused) {
      if (!refused.is_busy() || SteadyClock::now() >= busy_until) throw RequestRefused(refused.message());
      deadline = std::max(deadline, SteadyClock::now() + settings_.timeout);
    } catch (const stream::KeyRefused&) {
      throw KeyNotEnrolled(fmt::format(
          "the broker at {} is older than version 0.6, which files and connections need, or does not "
          "know your key; `tutti doctor` checks the key",
          settings_.broker.address()));
    } catch (const stream::LinkError& error) {
      may_be_standby = true;  // which closes a stream without a word
      if (has_progressed) deadline = SteadyClock::now() + std::max<Millis>(settings_.timeout, wait_to_resume);
      if (SteadyClock::now() >= deadline) {
        throw BrokerUnreachable(
            fmt::format("no stream to the broker at {}: {}; is tutti-broker 0.6 or later running there?",
                        settings_.broker.address(), error.what()));
      }
    }
  } while (stream::pause_for(pause_between_tries, stop_));
  throw Interrupted();
}

stream::FilesInUse StreamClient::show_files(const stream::ShowFiles& request) const {
  stream::FilesInUse use;
  repeat(request, stream::usual_timeout,
         [&](stream::Stream& broker, bool&) { use = stream::receive_as<stream::FilesInUse>(broker); });
  return use;
}

void StreamClient::upload(const files::Outgoing& outgoing, const files::OnProgress& on_progress) const {
  repeat(stream::Upload{}, std::chrono::days{1}, [&](stream::Stream& broker, bool& has_progressed) {
    outgoing.send(broker, [&](std::int64_t done, std::int64_t total) {
      has_progressed = true;
      on_progress(done, total);
    });
  });
}

std::vector<FetchedPart> StreamClient::fetch(const stream::Fetch& request, const fs::path& folder,
                                             const files::OnProgress& on_progress) const {
  const fs::path staging = folder / fmt::format(".tutti-fetch-{}-{}", format_as(request.job),
                                                files::digest_of(request.part).substr(0, 8));
  stream::Trees trees;
  repeat(request, std::chrono::days{1}, [&](stream::Stream& broker, bool& has_progressed) {
    trees = stream::receive_as<stream::Trees>(broker);
    if (trees.trees.empty()) return;
    fs::create_directories(folder);
    files::ObjectStore(staging).receive(
        broker, [](std::int64_t) {},
        [&](std::int64_t done, std::int64_t total) {
          has_progressed = true;
          on_progress(done, total);
        });
    stream::send(broker, stream::Ready{});
  });

  std::map<std::string, std::map<std::string, std::int64_t>> sizes;  // by part and path, over all attempts
  for (const auto& [name, digest, unused] : trees.trees) {
    if (!is_path_below(name) || name.find('/') != std::string::npos)
      throw ClientError("the broker named a part that cannot be one");
    files::open_parent(folder, name + "/any");
    const files::ObjectStore objects(staging);
    const files::Tree tree = files::unpack(objects, digest, folder / name, files::Objects::link,
                                           [](std::int64_t, std::int64_t) {});
    auto& of_part = sizes[name];
    for (const files::Entry& entry : objects.read_listing(tree)) {
      if (entry.kind == files::Entry::Kind::file) of_part[entry.path] = entry.size;
    }
  }
  std::vector<FetchedPart> parts;
  for (const auto& [name, of_part] : sizes) {
    FetchedPart& part = parts.emplace_back(FetchedPart{name, folder / name, std::ssize(of_part), 0});
    for (const auto& [path, size] : of_part) part.bytes += size;
  }
  fs::remove_all(staging);
  return parts;
}

// Once the request may have reached the part, it is not repeated: a command must not run twice.
PartCall StreamClient::call(const stream::ToPart& request, Seconds patience) const {
  std::optional<std::pair<stream::Stream, stream::Message>> answered;
  std::string url = repeat(request, patience, [&](stream::Stream& broker, bool&) {
    try {
      stream::Message answer = stream::receive(broker);
      answered.emplace(std::move(broker), std::move(answer));
    } catch (const stream::LinkError& error) {
      if (!std::holds_alternative<stream::Exec>(request.request)) throw;
      throw BrokerUnreachable(fmt::format("the command may or may not have started: {}", error.what()));
    }
  });
  return {std::move(answered->first), std::move(answered->second), std::move(url)};
}

}  // namespace tutti::client
