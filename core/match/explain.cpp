#include "core/match/explain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/match/charge.hpp"
#include "core/match/placer.hpp"
#include "core/model/text.hpp"

namespace tutti::match {
namespace {

// Gives text such as "3 nodes" or "512 MB of memory".
std::string amount_text(const ResourceGraph& graph, TypeId id, std::int64_t amount) {
  const auto& type = graph.type(id);
  if (!type.unit.empty()) return fmt::format("{} {} of {}", amount, type.unit, type.name);
  const char* const suffix = amount == 1 ? "" : "s";
  if (type.gpu_type)
    return fmt::format("{} {} GPU{}", amount, type.name.substr(gpu_type_prefix.size()), suffix);
  if (type.name.starts_with(license_prefix))
    return fmt::format("{} {} licence{}", amount, type.name.substr(license_prefix.size()), suffix);
  const auto has_pool = [id](const NodeKind& kind) { return amount_in(kind.unit_tree.pools, id) > 0; };
  if (std::ranges::any_of(graph.topology().kinds, has_pool))
    return fmt::format("{} of {}", amount, type.name);
  const bool plural = amount != 1 && id != TypeId::memory && !type.name.ends_with('s');
  return fmt::format("{} {}{}", amount, id == TypeId::gpu ? "GPU" : type.name, plural ? "s" : "");
}

// Looks through slots that hold a single term, and multiplies the counts: 4 slots of 2 cores read as 8 cores.
std::pair<const Term*, std::int64_t> inside_slots(const Term* term) {
  auto count = term->count.min;
  for (; term->slot && term->with.size() == 1; term = &term->with.front()) {
    count = capped_product(count, term->with.front().count.min);
  }
  return {term, count};
}

std::string terms_text(const ResourceGraph& graph, std::span<const Term> terms);

// Gives text such as "2 nodes (each with 4 cores and 1 GPU)".
std::string term_text(const ResourceGraph& graph, const Term& term, std::int64_t count) {
  auto text = term.slot ? fmt::format("{} slot{}", count, count == 1 ? "" : "s")
                        : amount_text(graph, term.type, count);
  const bool obvious =
      term.with.empty() || (term.is_node() && term.leaf_amounts == std::vector{LeafAmount{TypeId::core, 1}});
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

// Gives text such as " with property ib among n[1-4]".
std::string constraint_text(const Constraint& constraint, const std::string& reservation) {
  using Op = Constraint::Op;
  const auto values = excerpt(fmt::to_string(fmt::join(constraint.values, ",")));
  const auto bare = values.substr(1, values.size() - 2);
  if (constraint.op == Op::properties) {
    return fmt::format(" with {} {}", constraint.values.size() == 1 ? "property" : "properties", bare);
  }
  if (constraint.op == Op::hostlist) return " among " + bare;
  if (constraint.op == Op::ranks)
    return reservation.empty() ? " among ranks " + bare : " in the reservation " + reservation;
  if (constraint.op != Op::all || constraint.terms.size() > 4) return " under its constraints";
  std::string text;
  for (const auto& term : constraint.terms) text += constraint_text(term, reservation);
  return text;
}

const std::string* unknown_property(const ResourceGraph& graph, const Constraint& constraint) {
  if (constraint.op == Constraint::Op::properties) {
    for (const auto& name : constraint.values) {
      if (!name.starts_with('^') && !graph.topology().properties.contains(name)) return &name;
    }
  }
  if (constraint.op != Constraint::Op::all) return nullptr;
  for (const auto& term : constraint.terms) {
    if (const auto* name = unknown_property(graph, term)) return name;
  }
  return nullptr;
}

void add_totals(std::span<const Term> terms, std::int64_t copies, std::map<TypeId, std::int64_t>& totals,
                SearchBudget& budget) {
  budget.spend(std::ssize(terms) * steps_to_allocate);
  for (const auto& term : terms) {
    const auto count = capped_product(copies, term.count.min);
    if (!term.slot) totals[term.type] = capped_product(totals[term.type] + count, 1);
    add_totals(term.with, count, totals, budget);
  }
}

// The most of `type` that any vertex of `container` has, within nodes.
std::int64_t most_within(const ResourceGraph& graph, TypeId container, TypeId type, SearchBudget& budget) {
  std::int64_t most = 0;
  for (const auto& kind : graph.topology().kinds) {
    const auto& units = kind.unit_tree.units;
    budget.spend(steps_to_look_up + 3 * std::ssize(units));
    for (Index unit = 0; unit < units.size(); ++unit) {
      if (!units[unit].is(container)) continue;
      std::int64_t amount = unit == 0 ? amount_in(kind.unit_tree.pools, type) : 0;
      for (Index inner = unit + 1; inner < units[unit].end; ++inner)
        amount += units[inner].is(type) ? units[inner].size : 0;
      most = std::max(most, amount);
    }
  }
  return most;
}

// Finds a term, this one or one inside it, that needs more of something than any vertex of its type has, such
// as 3 GPUs in one node where no node has more than 2.
std::optional<Shortfall> larger_than_any(const ResourceGraph& graph, const Term& term, SearchBudget& budget) {
  for (const auto& child : term.with) {
    if (auto shortfall = larger_than_any(graph, child, budget)) return shortfall;
  }
  const TypeId container = term.slot ? TypeId::node : term.type;
  std::map<TypeId, std::int64_t> totals;
  add_totals(term.with, 1, totals, budget);
  for (const auto& [type, wanted] : totals) {
    const auto most = most_within(graph, container, type, budget);
    if (wanted <= most) continue;
    return Shortfall{0, graph.type(type).name, wanted, most,
                     fmt::format("needs {0} in one {1}, and no {1} has more than {2}",
                                 amount_text(graph, type, wanted), graph.type(container).name, most)};
  }
  return std::nullopt;
}

std::optional<Shortfall> outside_limits(const ResourceGraph& graph, const CompiledDemand& demand,
                                        const MatchContext& context) {
  const CompiledRequest& compiled = *demand.compiled;
  if (compiled.unsatisfiable) return compiled.unsatisfiable;
  const Seconds length = demand.interval.length();
  const auto too_long = [&](Seconds most, const std::string& cause) {
    const auto wanted = length >= forever ? "unlimited time" : to_text(length);
    return Shortfall{0, "duration", length.count(), most.count(),
                     fmt::format("needs {}, and {}", wanted, cause)};
  };
  if (length > compiled.max_duration) {
    return too_long(compiled.max_duration, fmt::format("partition {} allows {}", compiled.request.partition,
                                                       to_text(compiled.max_duration)));
  }
  const Interval lifetime = graph.lifetime();
  const Time start = context.calendar != nullptr ? demand.at(context.start).start : lifetime.start;
  if (start < lifetime.start) {
    return too_long({}, "the cluster's resources exist only from " + to_text(lifetime.start));
  }
  if (after(start, length) > lifetime.end) {
    return too_long(std::max(lifetime.end - start, Seconds{0}),
                    "the cluster's resources expire at " + to_text(lifetime.end));
  }
  return std::nullopt;
}

std::optional<Shortfall> shortfall_of(const DemandSet& set, const MatchContext& context);

class UnmetTermExplainer {
 public:
  UnmetTermExplainer(const DemandSet& set, const MatchContext& context, const UnmetTerm& unmet)
      : graph_(set.graph()),
        set_(set),
        context_(context),
        unmet_(unmet),
        compiled_(*set.demands()[unmet.demand].compiled) {}

  [[nodiscard]] Shortfall explain() const {
    set_.budget().spend(2 * compiled_.steps_to_copy);
    if (const auto* name = unknown_property(graph_, compiled_.request.constraint)) {
      return {0, "property", 1, 0,
              fmt::format("needs nodes with property {}, and no node has it", excerpt(*name))};
    }
    if (unmet_.term == nullptr) return over_max_nodes();
    const Term& term = *unmet_.term;
    const auto deeper =
        term.from_nodes() ? larger_than_any(graph_, term, set_.budget()) : short_anywhere(term);
    return deeper ? *deeper : too_few(term);
  }

 private:
  // For a term outside nodes, such as a rack, finds a child that would be short even if it could come from
  // anywhere in the cluster.
  [[nodiscard]] std::optional<Shortfall> short_anywhere(const Term& term) const {
    for (const auto& child : term.with) {
      set_.budget().spend(compiled_.steps_to_copy);
      auto relaxed = std::make_shared<CompiledRequest>(compiled_);
      relaxed->terms = {child};
      relaxed->terms.front().count = {capped_product(term.count.min, child.count.min)};
      const CompiledDemand demand{relaxed, set_.demands()[unmet_.demand].interval};
      if (auto shortfall = shortfall_of(DemandSet(graph_, {demand}, set_.budget()), context_))
        return shortfall;
    }
    return std::nullopt;
  }

  [[nodiscard]] Shortfall over_max_nodes() const {
    CompiledRequest unlimited = compiled_;
    unlimited.max_nodes = most_nodes;
    const auto wanted =
        std::max(charge_of(graph_, unlimited, set_.budget()).least.nodes, compiled_.max_nodes + 1);
    if (compiled_.limited_by_charge) {
      return {0, "node", wanted, compiled_.max_nodes,
              fmt::format("needs to keep to {}, and what is free is spread over more", max_nodes_text())};
    }
    return {0, "node", wanted, compiled_.max_nodes,
            fmt::format("needs {} nodes, and partition {} allows a job {}", wanted,
                        compiled_.request.partition, compiled_.max_nodes)};
  }

  // Finds the first of a term's leaf amounts that falls short even by itself.
  [[nodiscard]] std::optional<LeafAmount> scarcest(const Term& term) const {
    const auto& demand = set_.demands()[unmet_.demand];
    for (const auto& leaf_amount : term.leaf_amounts) {
      Term alone{.slot = true,
                 .count = term.count,
                 .leaf_amounts = {leaf_amount},
                 .usable_nodes = term.usable_nodes,
                 .first_word = term.first_word,
                 .end_word = term.end_word};
      for (const auto& kind : graph_.topology().kinds)
        alone.copies_in_kind.push_back(copies_on_idle(graph_, alone, *kind.nodes.front(), set_.budget()));
      if (!set_.availability(demand, context_).may_hold(alone)) return leaf_amount;
    }
    return std::nullopt;
  }

  [[nodiscard]] Shortfall too_few(const Term& term) const {
    const auto wanted = term.count.min;
    Shortfall shortfall{.resource = term.slot ? "slot" : graph_.type(term.type).name,
                        .wanted = wanted,
                        .available = unmet_.found};
    auto needs = term_text(graph_, term, wanted);
    const bool shares_nodes = term.slot || (term.is_node() && !term.exclusive);
    const auto scarce = shares_nodes ? scarcest(term) : std::nullopt;
    if (term.slot && !term.leaf_amounts.empty()) {
      const auto [type, amount] = scarce.value_or(term.leaf_amounts.front());
      const auto each = capped_product(amount, graph_.type(type).even_size);
      shortfall = {0, graph_.type(type).name, capped_product(wanted, each),
                   capped_product(unmet_.found, each)};
      if (term.leaf_amounts.size() == 1 && each == 1) needs = amount_text(graph_, type, wanted);
    }
    if (!term.license) needs += where_text(term);
    shortfall.text = fmt::format("needs {}, and {} {}", needs, unmet_.found, supply_text(term));
    if (scarce && term.leaf_amounts.size() > 1 && context_.calendar != nullptr)
      shortfall.text += "; what is short is " + graph_.type(scarce->type).name;
    return shortfall;
  }

  [[nodiscard]] std::string where_text(const Term& term) const {
    const ResourceRequest& request = compiled_.request;
    std::string text = constraint_text(request.constraint, request.reservation);
    if (request.gpu_types.size() > 1)
      text += fmt::format(" with GPUs of type {}", fmt::join(request.gpu_types, " or "));
    if (!request.partition.empty()) {
      text += " in partition " + request.partition;
    } else if (graph_.offered_nodes().count() < graph_.node_count()) {
      text += " in the cluster's partitions";
    }
    if (compiled_.max_nodes < graph_.node_count() && !term.is_node())
      text += (compiled_.limited_by_charge ? " on at most " : ", which allows a job ") + max_nodes_text();
    return text;
  }

  [[nodiscard]] std::string max_nodes_text() const {
    return amount_text(graph_, TypeId::node, compiled_.max_nodes);
  }

  [[nodiscard]] std::string supply_text(const Term& term) const {
    const bool one = unmet_.found == 1;
    const auto* const is = one ? "is" : "are";
    if (set_.demands().size() > 1) return fmt::format("{} left beside the job's other parts", is);
    if (!term.license && compiled_.terms.size() > 1 + compiled_.request.licenses.size())
      return fmt::format("{} left beside the rest of its request", is);
    if (context_.calendar != nullptr) return fmt::format("{} free", is);
    return one ? "exists" : "exist";
  }

  const ResourceGraph& graph_;
  const DemandSet& set_;
  const MatchContext& context_;
  const UnmetTerm& unmet_;
  const CompiledRequest& compiled_;
};

std::optional<Shortfall> shortfall_of(const DemandSet& set, const MatchContext& context) {
  const auto result = set.place(context, MatchPolicy::low);
  const UnmetTerm* unmet = std::get_if<UnmetTerm>(&result);
  if (unmet == nullptr) return std::nullopt;
  auto shortfall = UnmetTermExplainer(set, context, *unmet).explain();
  shortfall.demand = unmet->demand;
  return shortfall;
}

}  // namespace

Shortfall explain(const DemandSet& set, const MatchContext& context) {
  const auto demands = set.demands();
  for (std::size_t index = 0; index < demands.size(); ++index) {
    auto alone = outside_limits(set.graph(), demands[index], context);
    if (!alone) alone = shortfall_of(DemandSet(set.graph(), {demands[index]}, set.budget()), context);
    if (!alone) continue;
    alone->demand = index;
    return *alone;
  }
  if (auto together = shortfall_of(set, context)) return *together;
  if (set.first_start() > set.latest_start()) {
    return {.resource = "duration", .text = "has stages that together outlast the cluster's resources"};
  }
  return {.text = "lacks nothing"};
}

}  // namespace tutti::match
