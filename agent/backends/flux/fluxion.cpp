#include "agent/backends/flux/fluxion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/backends/flux/jobspecs.hpp"
#include "core/formats/flux_r.hpp"
#include "core/model/idset.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr std::int64_t ids_in_block = 1024;

Time current_second() { return this_second(net::wall_clock()); }

}  // namespace

// Fluxion knows a reservation only by a number, so a restarted agent has to derive that from the part's name.
// With 52 bits of hash, two of a thousand reservations share a number about once in ten billion times. The
// hash is FNV-1a, which unlike std::hash stays the same after an upgrade.
std::int64_t Fluxion::id_of(const PartId& id) const {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : native_name(tag_, id))
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return static_cast<std::int64_t>(hash >> 2 | std::uint64_t{1} << 62) / ids_in_block * ids_in_block;
}

std::optional<Time> Fluxion::match(std::int64_t id, const std::string& ranks, Seconds length) {
  const ResourceTotals nodes{.nodes = std::ssize(parse_idset(ranks)), .whole = true};
  const auto answer = relay_.call_unless({EBUSY, ENODEV}, "sched-fluxion-resource.match",
                                         {{"cmd", "allocate_orelse_reserve"},
                                          {"jobid", id},
                                          {"jobspec", json_text(bare_jobspec(nodes, ranks, length))}});
  if (!answer) return {};
  return Time{Seconds{answer->at("at").get<std::int64_t>()}};
}

std::optional<Time> Fluxion::earliest(const std::string& ranks, Seconds length, const PartId& asker) {
  const std::optional<Time> at = match(id_of(asker), ranks, length);
  if (at) cancel(id_of(asker));
  return at;
}

// The subgraph with one node's vertex and all those above it. Without those, Fluxion does not find a
// node that is beneath a rack.
Json Fluxion::describe_node(const std::string& host, std::int64_t rank) {
  const auto rank_of = [](const Json& vertex) { return vertex.at("metadata").value("rank", -1); };
  // Fluxion looks for names in lower case, so a host with capitals is found only by listing everything.
  for (const std::string& criteria : {"names=" + host, std::string("status=up or status=down")}) {
    Json found = relay_.call("sched-fluxion-resource.find", {{"criteria", criteria}, {"format", "jgf"}})["R"];
    if (!found.contains("graph")) continue;
    auto& vertices = found["graph"]["nodes"].get_ref<Json::array_t&>();
    const auto node = std::ranges::find_if(vertices, [&](const Json& vertex) {
      return rank_of(vertex) == rank && vertex.at("metadata").at("type") == "node";
    });
    if (node == vertices.end()) continue;

    std::set<Json> path{node->at("id")};
    auto& edges = found["graph"]["edges"].get_ref<Json::array_t&>();
    // Edges come deepest first.
    for (const Json& edge : edges) {
      if (path.contains(edge.at("target"))) path.insert(edge.at("source"));
    }
    std::erase_if(edges, [&](const Json& edge) { return !path.contains(edge.at("target")); });
    std::erase_if(vertices, [&](const Json& vertex) { return !path.contains(vertex.at("id")); });
    for (Json& vertex : vertices) vertex["metadata"]["exclusive"] = rank_of(vertex) == rank;
    return found;
  }
  throw SiteError("Fluxion does not know the node " + host);
}

void Fluxion::fill(std::int64_t id, const Json& node, Interval interval) {
  const Json times{{"starttime", interval.start.time_since_epoch().count()},
                   {"expiration", interval.end.time_since_epoch().count()}};
  const Json resources{{"version", 1}, {"execution", times}, {"scheduling", node}};
  relay_.call("sched-fluxion-resource.update", {{"jobid", id}, {"R", json_text(resources)}});
}

bool Fluxion::exists(std::int64_t id) {
  return relay_.call_unless({ENOENT, ENOSYS, EPERM}, "sched-fluxion-resource.info", {{"jobid", id}})
      .has_value();
}

void Fluxion::cancel(std::int64_t id) {
  relay_.call_unless({ENOENT, ENOSYS}, "sched-fluxion-resource.cancel", {{"jobid", id}});
}

// The last filler is cancelled first, so that whatever a crash leaves can be found by counting up from `id`.
void Fluxion::cancel_fillers(std::int64_t id) {
  std::int64_t last = id;
  while (exists(last + 1)) ++last;
  for (; last > id; --last) cancel(last);
}

void Fluxion::unreserve(const PartId& id) {
  made_.erase(id);
  cancel(id_of(id));
  cancel_fillers(id_of(id));
}

void Fluxion::reserve(const NativeReservation& reservation, const std::string& host) {
  unreserve(reservation.id);
  const std::int64_t id = id_of(reservation.id);
  const auto [start, end] = reservation.interval;
  const auto fits_by = [&](Time time, Seconds length) {
    return earliest(reservation.ranks, length, reservation.id).value_or(never) <=
           std::max(time, current_second());
  };

  const auto place = [&] {
    return match(id, reservation.ranks, reservation.interval.length()).value_or(never);
  };

  const Json node = describe_node(host, parse_idset(reservation.ranks).front());
  std::int64_t filler = id + 1;
  Time at = place();
  // Fluxion tries only now and the times at which something ends. Nodes that a job holds past its limit, as
  // in housekeeping, are busy now and have no such time, so a filler gives them one.
  if (const Time now = current_second(); at > std::max(start, now) && start > now) {
    cancel(id);
    try {
      fill(filler++, node, {start - Seconds{1}, start});
      at = place();
    } catch (const FluxError&) {
      at = never;  // they really are taken
    }
  }
  for (; at < start && filler < id + ids_in_block; ++filler) {
    cancel(id);

    // The gap at `at` is at least as long as the reservation. Fill as much of it as is found to be free.
    Seconds length = start - at;
    while (length > end - start && !fits_by(at, length + Seconds{1}))
      length = std::max(length / 2, end - start);
    fill(filler, node, {at, at + length});
    at = place();
  }
  cancel_fillers(id);
  if (at >= start && at <= std::max(start, current_second())) {
    made_[reservation.id] = reservation;
    return;
  }
  cancel(id);
  throw SiteError(at < never ? fmt::format("Fluxion has those nodes free only from {}", to_text(at))
                             : "Fluxion has no time for those nodes",
                  SiteError::Kind::transient, "NodesBusy");
}

std::optional<NativeReservation> Fluxion::find(const PartId& id) {
  const auto known = made_.find(id);
  if (exists(id_of(id))) return known == made_.end() ? NativeReservation{id} : known->second;
  if (known != made_.end()) made_.erase(known);
  if (exists(id_of(id) + 1)) return NativeReservation{id};
  return {};
}

std::optional<std::string> Fluxion::planned_ranks(std::int64_t job) {
  const auto answer =
      relay_.call_unless({ENOSYS, EPERM, EINVAL, ENOENT}, "sched-fluxion-resource.find",
                         {{"criteria", fmt::format("jobid-reserved={}", job)}, {"format", "rv1_nosched"}});
  if (!answer || !answer->value("R", Json()).is_object()) return {};
  std::vector<std::int64_t> ranks;
  for (const NodeSpec& node : read_flux_r(json_text(answer->at("R"))).nodes) ranks.push_back(node.rank);
  return to_idset(ranks);
}

}  // namespace tutti::agent
