// Stands in for the ledger, so that a test can give a real back end orders and await its news.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "agent/backends/backend.hpp"
#include "tests/federation/federation.hpp"

namespace tutti::test {

using Booked = std::shared_ptr<const agent::BookingSpec>;

Time this_second();

// For a minute on whole nodes. A placeholder's has no hosts.
agent::BookedPart shell_part(const std::string& command, Time start, const std::string& hosts = "n0",
                             const std::string& ranks = "0");

// Whatever takes too long throws.
class Rig final : agent::Listener {
 public:
  using Factory = std::function<std::unique_ptr<agent::Backend>(const agent::Surroundings&,
                                                                const std::filesystem::path& shepherd)>;

  explicit Rig(Factory factory);
  ~Rig() override;

  // Open to every account. Parts run here, unless they name a workdir.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] const agent::Spool& spool() const { return spool_; }

  // The next job's contract, by default for this account.
  Booked book(std::vector<agent::BookedPart> parts, const std::string& account = "");
  void order(const Booked& booked, decltype(agent::BackendCommand::what) what);

  // As if the agent were killed, and later started with these orders.
  void kill() { backend_.reset(); }
  void restart(const std::vector<agent::BackendCommand>& orders);

  // Takes the first such news of the booking. Any Lost that comes instead throws.
  template <class Kind>
  Kind await(const Booked& booked) {
    return std::get<Kind>(take(booked->key, decltype(agent::BackendEvent::what)(Kind{}).index()).what);
  }
  void until(const std::string& what, const std::function<bool()>& condition);
  void pass(Millis time);

  // Prepare and await Ready.
  agent::event::Ready bring_to_barrier(const Booked& booked, std::size_t part = 0);

  // At once, for a minute, with a grace of 1 s.
  static StartSignal cue_for(const Booked& booked, std::size_t part = 0);

  // From the barrier to its end.
  Outcome run(const Booked& booked, std::size_t part = 0);

  [[nodiscard]] std::string log(const Booked& booked, std::size_t part = 0) const;

  std::deque<agent::BackendEvent> news;
  agent::SiteView view;
  std::optional<std::string> silence;

 private:
  void on_event(agent::BackendEvent heard) override { news.push_back(std::move(heard)); }
  void on_site_view(agent::SiteView seen) override;
  void on_site_unreachable(std::string why) override { silence = std::move(why); }
  agent::BackendEvent take(BookingKey key, std::size_t kind);

  Factory factory_;
  ScratchFolder folder_;
  net::EventLoop loop_;
  agent::Spool spool_;
  std::unique_ptr<agent::Backend> backend_;
  std::int64_t jobs_ = 0;
};

}  // namespace tutti::test
