// Stands in for the ledger, so that a test can give a real back end commands and wait for its events.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/backends/spool/spool_channel.hpp"
#include "tests/federation/federation.hpp"

namespace tutti::test {

using BookingPtr = std::shared_ptr<const agent::BookingSpec>;

Time this_second();

// A part that runs a shell command, booked for a minute on whole nodes. Give no hosts for a placeholder.
agent::BookedPart shell_part(const std::string& command, Time start, const std::string& hosts = "n0",
                             const std::string& ranks = "0");

// Every wait throws if it takes too long.
class BackendHarness final : agent::BackendListener {
 public:
  using Factory = std::function<std::unique_ptr<agent::Backend>(const agent::BackendContext&,
                                                                const std::filesystem::path& shepherd)>;

  explicit BackendHarness(Factory factory);
  ~BackendHarness() override;

  // A scratch folder that is open to every account. Parts run here, unless they name a workdir.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] const agent::Spool& spool() const { return spool_; }
  [[nodiscard]] const agent::ShepherdChannel& channel() const { return *channel_; }

  // Makes the next job's booking, by default for the test's own account. It sends no command.
  BookingPtr book(std::vector<agent::BookedPart> parts, const std::string& account = "");
  void send(const BookingPtr& booked, decltype(agent::BackendCommand::what) what);

  // As if the agent were killed, and later started with these commands.
  void kill() { backend_.reset(); }
  void restart(const std::vector<agent::BackendCommand>& commands);

  // Takes the booking's first event of this kind. Throws if a Lost comes instead.
  template <class Kind>
  Kind await(const BookingPtr& booked) {
    return std::get<Kind>(take(booked->key, decltype(agent::BackendEvent::what)(Kind{}).index()).what);
  }
  void until(const std::string& what, const std::function<bool()>& condition);
  void pass(Millis time);

  // Sends Prepare and waits for Ready.
  agent::event::Ready bring_to_barrier(const BookingPtr& booked, std::size_t part = 0);

  // A start signal to run at once, for a minute, with a grace of 1 s.
  static StartSignal start_signal_for(const BookingPtr& booked, std::size_t part = 0);

  // Takes the part to the barrier, starts it, and waits for its end.
  Outcome run(const BookingPtr& booked, std::size_t part = 0);

  [[nodiscard]] std::string log(const BookingPtr& booked, std::size_t part = 0) const;

  std::deque<agent::BackendEvent> events;
  agent::SiteView view;
  std::optional<std::string> site_error;

 private:
  void on_event(agent::BackendEvent heard) override { events.push_back(std::move(heard)); }
  void on_site_view(agent::SiteView seen) override;
  void on_site_unreachable(std::string why) override { site_error = std::move(why); }
  agent::BackendEvent take(BookingKey key, std::size_t kind);

  Factory factory_;
  ScratchFolder folder_;
  net::EventLoop loop_;
  agent::Spool spool_;
  std::optional<agent::SpoolChannel> channel_;  // made anew at each restart, as an agent's would be
  std::unique_ptr<agent::Backend> backend_;
  std::int64_t jobs_ = 0;
};

}  // namespace tutti::test
