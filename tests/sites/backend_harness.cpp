#include "tests/sites/backend_harness.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "core/model/idset.hpp"

namespace tutti::test {

Time this_second() { return std::chrono::floor<Seconds>(net::wall_clock()); }

agent::BookedPart shell_part(const std::string& command, Time start, const std::string& hosts,
                             const std::string& ranks) {
  const std::int64_t nodes = std::ssize(parse_idset(ranks));
  return {.demand = {whole_nodes(nodes), Seconds{0}, Seconds{60}},
          .interval = {start, start + Seconds{60}},
          .grant = hosts.empty() ? Grant{} : Grant{.hosts = hosts, .ranks = ranks, .size = {nodes}},
          .launch = {.command = {"sh", "-c", command}}};
}

BackendHarness::BackendHarness(Factory factory) : factory_(std::move(factory)), spool_(folder() / "spool") {
  std::filesystem::permissions(folder(), static_cast<std::filesystem::perms>(0777));
  std::filesystem::copy(program_path("tutti-shepherd"), folder());  // the build's may be out of others' reach
  restart({});
}

BackendHarness::~BackendHarness() {
  kill();
  for (const agent::PartId& id : spool_.folders()) spool_.remove(id);
}

void BackendHarness::restart(const std::vector<agent::BackendCommand>& commands) {
  kill();
  events.clear();
  backend_ =
      factory_({loop_, channel_.emplace(loop_, spool_), spool_.marks(), *this}, folder() / "tutti-shepherd");
  backend_->apply(commands);
}

BookingPtr BackendHarness::book(std::vector<agent::BookedPart> parts, const std::string& account) {
  for (std::size_t index = 0; index < parts.size(); ++index) {
    parts[index].name = std::string("p").append(std::to_string(index));
    if (parts[index].launch.workdir.empty()) parts[index].launch.workdir = folder();
  }
  return std::make_shared<agent::BookingSpec>(
      agent::BookingSpec{{JobId{++jobs_}, Attempt{1}},
                         "trial",
                         "alice",
                         account.empty() ? ::getpwuid(::geteuid())->pw_name : account,
                         std::move(parts)});
}

void BackendHarness::send(const BookingPtr& booked, decltype(agent::BackendCommand::what) what) {
  backend_->apply(std::array{agent::BackendCommand{booked, std::move(what)}});
}

void BackendHarness::on_site_view(agent::SiteView seen) {
  view = std::move(seen);
  site_error.reset();
}

void BackendHarness::pass(Millis time) {
  net::Timer timer(loop_, [this] { loop_.stop(); });
  timer.set_after(time);
  loop_.run();
}

void BackendHarness::until(const std::string& what, const std::function<bool()>& condition) {
  const Instant deadline = net::wall_clock() + Seconds{90};
  for (Millis pause{2}; !condition(); pause = std::min(pause * 2, Millis{200})) {
    if (net::wall_clock() > deadline)
      throw std::runtime_error("gave up waiting for " + what + ". " + site_error.value_or(""));
    pass(pause);
  }
}

agent::BackendEvent BackendHarness::take(BookingKey key, std::size_t kind) {
  auto found = events.end();
  until("an event of kind " + std::to_string(kind), [&] {
    found = std::ranges::find_if(events, [&](const agent::BackendEvent& heard) {
      return heard.key == key &&
             (heard.what.index() == kind || std::holds_alternative<agent::event::Lost>(heard.what));
    });
    return found != events.end();
  });
  agent::BackendEvent taken = *found;
  events.erase(found);
  if (taken.what.index() != kind)
    throw std::runtime_error("lost: " + std::get<agent::event::Lost>(taken.what).why);
  return taken;
}

agent::event::Ready BackendHarness::bring_to_barrier(const BookingPtr& booked, std::size_t part) {
  send(booked, agent::command::Prepare{part});
  return await<agent::event::Ready>(booked);
}

StartSignal BackendHarness::start_signal_for(const BookingPtr& booked, std::size_t part) {
  return {.part = booked->parts[part].name,
          .end = this_second() + Seconds{60},
          .grace = Seconds{1},
          .variables = {{"TUTTI_ATTEMPT", "1"}, {"TUTTI_NODE_OFFSET", "10"}}};
}

Outcome BackendHarness::run(const BookingPtr& booked, std::size_t part) {
  bring_to_barrier(booked, part);
  send(booked, agent::command::Start{part, start_signal_for(booked, part)});
  return await<agent::event::Ended>(booked).outcome;
}

std::string BackendHarness::log(const BookingPtr& booked, std::size_t part) const {
  const auto read = channel_->read_log(
      {.job = booked->key.job, .part = booked->parts[part].name, .account = booked->account});
  return std::get<client::Log>(read).bytes;
}

}  // namespace tutti::test
