#include "tests/sites/rig.hpp"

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

Rig::Rig(Factory factory) : factory_(std::move(factory)), spool_(folder() / "spool") {
  std::filesystem::permissions(folder(), static_cast<std::filesystem::perms>(0777));
  std::filesystem::copy(program_path("tutti-shepherd"), folder());  // the build's may be out of others' reach
  restart({});
}

Rig::~Rig() {
  kill();
  for (const agent::PartId& id : spool_.folders()) spool_.remove(id);
}

void Rig::restart(const std::vector<agent::BackendCommand>& orders) {
  kill();
  news.clear();
  backend_ = factory_({loop_, spool_, *this}, folder() / "tutti-shepherd");
  backend_->carry_out(orders);
}

Booked Rig::book(std::vector<agent::BookedPart> parts, const std::string& account) {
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

void Rig::order(const Booked& booked, decltype(agent::BackendCommand::what) what) {
  backend_->carry_out(std::array{agent::BackendCommand{booked, std::move(what)}});
}

void Rig::on_site_view(agent::SiteView seen) {
  view = std::move(seen);
  silence.reset();
}

void Rig::pass(Millis time) {
  net::Timer timer(loop_, [this] { loop_.stop(); });
  timer.set_after(time);
  loop_.run();
}

void Rig::until(const std::string& what, const std::function<bool()>& condition) {
  const Instant deadline = net::wall_clock() + Seconds{90};
  for (Millis pause{2}; !condition(); pause = std::min(pause * 2, Millis{200})) {
    if (net::wall_clock() > deadline)
      throw std::runtime_error("gave up waiting for " + what + ". " + silence.value_or(""));
    pass(pause);
  }
}

agent::BackendEvent Rig::take(BookingKey key, std::size_t kind) {
  auto found = news.end();
  until("news of kind " + std::to_string(kind), [&] {
    found = std::ranges::find_if(news, [&](const agent::BackendEvent& heard) {
      return heard.key == key &&
             (heard.what.index() == kind || std::holds_alternative<agent::event::Lost>(heard.what));
    });
    return found != news.end();
  });
  agent::BackendEvent taken = *found;
  news.erase(found);
  if (taken.what.index() != kind)
    throw std::runtime_error("lost: " + std::get<agent::event::Lost>(taken.what).why);
  return taken;
}

agent::event::Ready Rig::bring_to_barrier(const Booked& booked, std::size_t part) {
  order(booked, agent::command::Prepare{part});
  return await<agent::event::Ready>(booked);
}

StartSignal Rig::cue_for(const Booked& booked, std::size_t part) {
  return {.part = booked->parts[part].name,
          .end = this_second() + Seconds{60},
          .grace = Seconds{1},
          .variables = {{"TUTTI_ATTEMPT", "1"}, {"TUTTI_NODE_OFFSET", "10"}}};
}

Outcome Rig::run(const Booked& booked, std::size_t part) {
  bring_to_barrier(booked, part);
  order(booked, agent::command::Start{part, cue_for(booked, part)});
  return await<agent::event::Ended>(booked).outcome;
}

std::string Rig::log(const Booked& booked, std::size_t part) const {
  const auto read =
      spool_.read_log({.job = booked->key.job, .part = booked->parts[part].name, .account = booked->account});
  return std::get<client::Log>(read).bytes;
}

}  // namespace tutti::test
