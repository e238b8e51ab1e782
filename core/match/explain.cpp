// Puts into words why demands do not fit.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/match/demand_set.hpp"
#include "core/match/placer.hpp"
#include "core/model/text.hpp"

namespace tutti::match {
namespace {

// "3 nodes", "512 MB of memory"
std::string amount_text(const ResourceGraph& graph, TypeId id, std::int64_t amount) {
  const auto& type = graph.type(id);
  if (!type.unit.empty()) return fmt::format("{} {} of {}", amount, type.unit, type.name);
  const bool plural = amount != 1 && id != TypeId::memory && !type.name.ends_with('s');
  return fmt::format("{} {}{}", amount, id == TypeId::gpu ? "GPU" : type.name, plural ? "s" : "");
}

// A slot of one thing says no more than that thing, so many times.
std::pair<const Term*, std::int64_t> inside_slots(const Term* term) {
  auto count = term->count.min;
  for (; term->slot && term->with.size() == 1; term = &term->with.front()) {
    count = capped_product(count, term->with.front().count.min);
  }
  return {term, count};
}

std::string terms_text(const ResourceGraph& graph, std::span<const Term> terms);

// "2 nodes (each with 4 cores and 1 GPU)"
std::string term_text(const ResourceGraph& graph, const Term& term, std::int64_t count) {
  auto text = term.slot ? fmt::format("{} slot{}", count, count == 1 ? "" : "s")
                        : amount_text(graph, term.type, count);
  const bool obvious =
      term.with.empty() || (term.is_node() && term.portions == std::vector{Portion{TypeId::core, 1}});
  if (obvious) return text;
  return fmt::format("{} ({}with {})", text, count == 1 ? "" : "each ", terms_text(graph, term.with));
}

std::string terms_text(const ResourceGraph& graph, std::span<const Term> terms) {
  std::vector<std::string> texts;
  for (const auto& term : terms) {
    const auto [shown, count] = inside_slots(&term);
    texts.push_back(term_text(graph, *shown, count));
  }
  return fmt::to_string(fmt::join(texts, " and "));
}

// " with property ib among n[1-4]"
std::string constraint_text(const Constraint& constraint) {
  using Op = Constraint::Op;
  const auto values = excerpt(fmt::to_string(fmt::join(constraint.values, ",")));
  const auto bare = values.substr(1, values.size() - 2);
  if (constraint.op == Op::properties) {
    return fmt::format(" with {} {}", constraint.values.size() == 1 ? "property" : "properties", bare);
  }
  if (constraint.op == Op::hostlist) return " among " + bare;
  if (constraint.op == Op::ranks) return " among ranks " + bare;
  if (constraint.op != Op::all || constraint.terms.size() > 4) return " under its constraints";
  std::string text;
  for (const auto& term : constraint.terms) text += constraint_text(term);
  return text;
}

const std::string* unknown_property(const ResourceGraph& graph, const Constraint& constraint) {
  if (constraint.op == Constraint::Op::properties) {
    for (const auto& name : constraint.values) {
      if (!name.starts_with('^') && !graph.layout().properties.contains(name)) return &name;
    }
  }
  if (constraint.op != Constraint::Op::all) return nullptr;
  for (const auto& term : constraint.terms) {
    if (const auto* name = unknown_property(graph, term)) return name;
  }
  return nullptr;
}

void add_totals(std::span<const Term> terms, std::int64_t copies, std::map<TypeId, std::int64_t>& totals) {
  for (const auto& term : terms) {
    const auto count = capped_product(copies, term.count.min);
    if (!term.slot) totals[term.type] = capped_product(totals[term.type] + count, 1);
    add_totals(term.with, count, totals);
  }
}

// The most of `type` that any vertex of `container` has, within nodes.
std::int64_t most_within(const ResourceGraph& graph, TypeId container, TypeId type) {
  std::int64_t most = 0;
  for (const auto& kind : graph.layout().kinds) {
    const auto& units = kind.shape.units;
    for (Index unit = 0; unit < units.size(); ++unit) {
      if (units[unit].type != container) continue;
      std::int64_t amount = unit == 0 && type == TypeId::memory ? kind.shape.memory_mb : 0;
      for (Index inner = unit + 1; inner < units[unit].end; ++inner)
        amount += units[inner].type == type ? units[inner].size : 0;
      most = std::max(most, amount);
    }
  }
  return most;
}

// Does a term in a node, or one inside it, need more of something than any vertex that could hold it has?
std::optional<Shortfall> larger_than_any(const ResourceGraph& graph, const Term& term) {
  for (const auto& child : term.with) {
    if (auto shortfall = larger_than_any(graph, child)) return shortfall;
  }
  const TypeId container = term.slot ? TypeId::node : term.type;
  std::map<TypeId, std::int64_t> totals;
  add_totals(term.with, 1, totals);
  for (const auto& [type, wanted] : totals) {
    const auto most = most_within(graph, container, type);
    if (wanted <= most) continue;
    return Shortfall{0, graph.type(type).name, wanted, most,
                     fmt::format("needs {0} in one {1}, and no {1} has more than {2}",
                                 amount_text(graph, type, wanted), graph.type(container).name, most)};
  }
  return std::nullopt;
}

std::optional<Shortfall> outside_limits(const ResourceGraph& graph, const PlannedDemand& demand,
                                        const Occasion& occasion) {
  const Plan& plan = *demand.plan;
  if (plan.flaw) return plan.flaw;
  const Seconds length = demand.stretch.length();
  const auto too_long = [&](Seconds most, const std::string& cause) {
    const auto wanted = length >= forever ? "unlimited time" : to_text(length);
    return Shortfall{0, "duration", length.count(), most.count(),
                     fmt::format("needs {}, and {}", wanted, cause)};
  };
  if (length > plan.max_duration) {
    return too_long(plan.max_duration, fmt::format("partition {} allows {}", plan.request.partition,
                                                   to_text(plan.max_duration)));
  }
  const Interval lifetime = graph.lifetime();
  const Time start = occasion.calendar != nullptr ? demand.at(occasion.start).start : lifetime.start;
  if (start < lifetime.start) {
    return too_long({}, "the cluster's resources exist only from " + to_text(lifetime.start));
  }
  if (after(start, length) > lifetime.end) {
    return too_long(std::max(lifetime.end - start, Seconds{0}),
                    "the cluster's resources expire at " + to_text(lifetime.end));
  }
  return std::nullopt;
}

std::optional<Shortfall> shortfall_of(const DemandSet& set, const Occasion& occasion);

class MissExplainer {
 public:
  MissExplainer(const DemandSet& set, const Occasion& occasion, const Miss& miss)
      : graph_(set.graph()),
        set_(set),
        occasion_(occasion),
        miss_(miss),
        plan_(*set.demands()[miss.demand].plan) {}

  [[nodiscard]] Shortfall explain() const {
    if (const auto* name = unknown_property(graph_, plan_.request.constraint)) {
      return {0, "property", 1, 0,
              fmt::format("needs nodes with property {}, and no node has it", excerpt(*name))};
    }
    if (miss_.term == nullptr) return over_max_nodes();
    const Term& term = *miss_.term;
    const auto deeper = term.from_nodes() ? larger_than_any(graph_, term) : short_anywhere(term);
    return deeper ? *deeper : too_few(term);
  }

 private:
  // Is something in a rack or the like short even if it may be anywhere in the cluster?
  [[nodiscard]] std::optional<Shortfall> short_anywhere(const Term& term) const {
    for (const auto& child : term.with) {
      auto relaxed = std::make_shared<Plan>(plan_);
      relaxed->terms = {child};
      relaxed->terms.front().count = {capped_product(term.count.min, child.count.min)};
      const PlannedDemand demand{relaxed, set_.demands()[miss_.demand].stretch};
      if (auto shortfall = shortfall_of(DemandSet(graph_, {demand}), occasion_)) return shortfall;
    }
    return std::nullopt;
  }

  [[nodiscard]] Shortfall over_max_nodes() const {
    Plan unlimited = plan_;
    unlimited.max_nodes = most_nodes;
    const auto wanted = std::max(charge_of(graph_, unlimited).least.nodes, plan_.max_nodes + 1);
    return {0, "node", wanted, plan_.max_nodes,
            fmt::format("needs {} nodes, and partition {} allows a job {}", wanted, plan_.request.partition,
                        plan_.max_nodes)};
  }

  // Of a slot's leaves, the one that alone allows the fewest copies.
  [[nodiscard]] Portion scarcest(const Term& slot) const {
    const auto& demand = set_.demands()[miss_.demand];
    for (const auto& portion : slot.portions) {
      Term alone{.slot = true, .count = slot.count, .portions = {portion}, .fits = slot.fits};
      for (const auto& kind : graph_.layout().kinds)
        alone.copies_in_kind.push_back(copies_on_idle(graph_, alone, *kind.nodes.front()));
      if (!set_.outlook(demand, occasion_).may_hold(alone)) return portion;
    }
    return slot.portions.front();
  }

  [[nodiscard]] Shortfall too_few(const Term& term) const {
    const auto wanted = term.count.min;
    Shortfall shortfall{.resource = term.slot ? "slot" : graph_.type(term.type).name,
                        .wanted = wanted,
                        .available = miss_.found};
    auto needs = term_text(graph_, term, wanted);
    if (term.slot && !term.portions.empty()) {
      const auto [type, amount] = scarcest(term);
      const auto each = capped_product(amount, graph_.type(type).even_size);
      shortfall = {0, graph_.type(type).name, capped_product(wanted, each),
                   capped_product(miss_.found, each)};
      if (term.portions.size() == 1 && each == 1) needs = amount_text(graph_, type, wanted);
    }
    needs += constraint_text(plan_.request.constraint);
    if (!plan_.request.partition.empty()) needs += " in partition " + plan_.request.partition;
    if (plan_.max_nodes < graph_.node_count() && !term.is_node()) {
      needs += fmt::format(", which allows a job {}", amount_text(graph_, TypeId::node, plan_.max_nodes));
    }
    shortfall.text = fmt::format("needs {}, and {} {}", needs, miss_.found, supply_text());
    return shortfall;
  }

  [[nodiscard]] std::string supply_text() const {
    const bool one = miss_.found == 1;
    const auto* const is = one ? "is" : "are";
    if (set_.demands().size() > 1) return fmt::format("{} left beside the job's other parts", is);
    if (plan_.terms.size() > 1) return fmt::format("{} left beside the rest of its request", is);
    if (occasion_.calendar != nullptr) return fmt::format("{} free", is);
    return one ? "exists" : "exist";
  }

  const ResourceGraph& graph_;
  const DemandSet& set_;
  const Occasion& occasion_;
  const Miss& miss_;
  const Plan& plan_;
};

std::optional<Shortfall> shortfall_of(const DemandSet& set, const Occasion& occasion) {
  const auto result = set.place(occasion, MatchPolicy::low);
  const Miss* miss = std::get_if<Miss>(&result);
  if (miss == nullptr) return std::nullopt;
  auto shortfall = MissExplainer(set, occasion, *miss).explain();
  shortfall.demand = miss->demand;
  return shortfall;
}

}  // namespace

Shortfall explain(const DemandSet& set, const Occasion& occasion) {
  const auto demands = set.demands();
  for (std::size_t index = 0; index < demands.size(); ++index) {
    auto alone = outside_limits(set.graph(), demands[index], occasion);
    if (!alone) alone = shortfall_of(DemandSet(set.graph(), {demands[index]}), occasion);
    if (!alone) continue;
    alone->demand = index;
    return *alone;
  }
  if (auto together = shortfall_of(set, occasion)) return *together;
  if (set.first_start() > set.latest_start()) {
    return {.resource = "duration", .text = "has stages that together outlast the cluster's resources"};
  }
  return {.text = "lacks nothing"};
}

}  // namespace tutti::match
