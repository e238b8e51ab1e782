#include "core/match/task_fitting.hpp"

#include <algorithm>

#include "core/match/compiled_request.hpp"
#include "core/match/node_hardware.hpp"
#include "core/model/bisect.hpp"

namespace tutti::match {
namespace {

// The nodes of one kind that the job may use.
struct Candidate {
  NodeTraits traits;
  SparseBits nodes;
  std::int64_t count = 0;

  [[nodiscard]] bool has(const NodeNeeds& needs) const {
    return needs.cores <= traits.cores && needs.gpus <= traits.gpus && needs.memory_mb <= traits.memory_mb;
  }
};

template <class Choose>
NodeNeeds combined(const NodeNeeds& left, const NodeNeeds& right, Choose choose) {
  return {choose(left.cores, right.cores), choose(left.gpus, right.gpus),
          choose(left.memory_mb, right.memory_mb)};
}

std::int64_t nodes_in(std::span<const Candidate> kinds) {
  std::int64_t count = 0;
  for (const Candidate& kind : kinds) count += kind.count;
  return count;
}

class TaskFitter {
 public:
  TaskFitter(const ResourceGraph& graph, const AllocationRules& rules, Demand& demand, SearchBudget& budget)
      : graph_(graph),
        rules_(rules),
        demand_(demand),
        asked_(demand.request),
        layout_(asked_, rules),
        budget_(budget) {}

  std::optional<std::string> fit() {
    demand_.shares_nodes = rules_.shares_nodes && asked_.tasks->exclusive == Exclusive::no;
    find_candidates();
    if (candidates_.empty()) return std::nullopt;

    const std::optional<Count> nodes =
        layout_.nodes() ? narrowed(*layout_.nodes()) : fewest_nodes(layout_.most_nodes());
    if (!nodes && ask_for_slots()) return std::nullopt;
    const Count count = nodes.value_or(Count{std::min(layout_.most_nodes(), nodes_in(candidates_))});
    if (const auto holding = holding_on(count.min); !holding.empty()) {
      ask_for_nodes(count, holding);
      return std::nullopt;
    }
    const auto largest = std::ranges::max_element(candidates_, {}, [](const Candidate& kind) {
      return std::tuple(kind.traits.gpus, kind.traits.cores * kind.traits.threads_per_core,
                        kind.traits.memory_mb);
    });
    const NodeNeeds needs = layout_.even_share(count.min, largest->traits);
    demand_.request.resources = layout_.on_nodes(count, needs);
    if (largest->has(needs)) return "needs more CPUs, sockets or cores in a socket than any node has";
    keep_to({&*largest, 1}, needs);
    return std::nullopt;
  }

 private:
  // The smallest job of this kind shows which nodes have the features and the generic resources. If none has,
  // the demand stays that small, and the matcher names what is missing.
  void find_candidates() {
    const NodeNeeds least{.cores = 1, .gpus = std::min<std::int64_t>(layout_.even_share(1, {}).gpus, 1)};
    demand_.request.resources = layout_.on_nodes(layout_.nodes().value_or(Count{}), least);
    const CompiledRequest compiled = compile_request(graph_, {.request = demand_.request}, budget_);
    if (compiled.unsatisfiable || !compiled.terms.front().from_nodes()) return;

    const Bits& usable = compiled.terms.front().usable_nodes;
    const TypeId gpu_type = find_hardware(graph_, asked_, budget_).gpu_type;
    const std::optional<TypeId> socket = graph_.find_type("socket");
    for (const auto& [units, nodes] : graph_.topology().kinds) {
      budget_.spend(4 * steps_to_allocate + 2 * std::ssize(nodes) + std::ssize(units.units) / 8);
      Candidate kind{{.cores = units.size.cores,
                      .threads_per_core = units.threads_per_core,
                      .sockets = socket ? units.count_beneath(*socket, 0) : 0,
                      .gpus = units.count_beneath(gpu_type, 0),
                      .memory_mb = memory_of(units)}};
      for (const Word& word : nodes) {
        const Mask allowed = word.bits & usable[word.index];
        if (allowed != 0) kind.nodes.push_back({word.index, allowed});
        kind.count += std::popcount(allowed);
      }
      if (kind.count > 0) candidates_.push_back(std::move(kind));
    }
  }

  // A graph may keep its memory in vertices, whose sum is left for the matcher to check.
  static std::int64_t memory_of(const UnitTree& units) {
    return units.units_of(TypeId::memory) != nullptr ? largest_amount
                                                     : amount_in(units.pools, TypeId::memory);
  }

  [[nodiscard]] bool holds(const Candidate& kind, std::int64_t nodes) const {
    budget_.spend(4 * steps_to_allocate);
    return kind.has(layout_.even_share(nodes, kind.traits)) && layout_.fits_node(nodes, kind.traits);
  }

  // The kinds that can each be one of that many nodes.
  [[nodiscard]] std::vector<Candidate> holding_on(std::int64_t nodes) const {
    std::vector<Candidate> holding;
    std::ranges::copy_if(candidates_, std::back_inserter(holding),
                         [&](const Candidate& kind) { return holds(kind, nodes); });
    return holding;
  }

  // The counts of a range with which the job fits.
  [[nodiscard]] Count narrowed(Count range) const {
    if (range.min == range.max) return range;
    const std::int64_t fewest = fewest_nodes(range.max).value_or(Count{range.max}).min;
    const std::int64_t steps = divide_up(std::max<std::int64_t>(fewest - range.min, 0), range.operand);
    range.max = largest_step(range, range.max);
    range.min = std::min(range.min + steps * range.operand, range.max);
    if (layout_.takes_fewest_nodes()) range.max = range.min;
    return range;
  }

  [[nodiscard]] std::optional<Count> fewest_nodes(std::int64_t most) const {
    std::vector<std::pair<std::int64_t, std::int64_t>>
        kinds;  // how many nodes it would take, and how many exist
    for (const Candidate& kind : candidates_) {
      const auto is_enough = [&](std::int64_t nodes) { return holds(kind, nodes); };
      if (is_enough(most)) kinds.emplace_back(bisect<std::int64_t>(most, 0, is_enough), kind.count);
    }
    std::ranges::sort(kinds);
    for (std::int64_t existing = 0; const auto& [needed, count] : kinds) {
      existing += count;
      if (existing >= needed) return Count{needed};
    }
    return std::nullopt;
  }

  // For tasks that fit only if nodes of different sizes take different shares, or that do not fit at all.
  bool ask_for_slots() {
    const auto plainest = std::ranges::min_element(
        candidates_, {}, [](const Candidate& kind) { return kind.traits.threads_per_core; });
    auto slots = layout_.in_slots(plainest->traits);
    if (!slots) return false;
    demand_.request.resources = *std::move(slots);
    demand_.shares_nodes = !rules_.spreads_tasks && *demand_.shares_nodes;
    return true;
  }

  // Other jobs can have the rest of a node only if the demand covers whatever the job may take there. If too
  // few nodes could give that much, the job keeps its nodes to itself.
  void ask_for_nodes(Count nodes, std::span<const Candidate> holding) {
    NodeNeeds least = layout_.even_share(nodes.min, holding.front().traits);
    NodeNeeds most;
    for (const Candidate& kind : holding) {
      const NodeNeeds even = layout_.even_share(nodes.min, kind.traits);
      least = combined(least, even, std::ranges::min);
      most = combined(most, rules_.spreads_tasks ? layout_.largest_share(nodes.min, kind.traits) : even,
                      std::ranges::max);
    }
    const bool bounded =
        std::ranges::all_of(holding, [&](const Candidate& kind) { return kind.has(most); }) &&
        (!rules_.spreads_tasks || !(layout_.depends_on_sockets() || layout_.overcommits_with_gres()));
    const bool whole = layout_.takes_whole_nodes();
    demand_.shares_nodes = !whole && bounded && *demand_.shares_nodes;
    const NodeNeeds& needs = *demand_.shares_nodes ? most : least;
    demand_.request.resources = layout_.on_nodes(nodes, needs);
    keep_to(holding, needs);
    if (whole || nodes.max == 1) return;
    const std::int64_t most_nodes = std::clamp(nodes_in(holding), nodes.min, nodes.max);
    demand_.charge = {layout_.size(nodes.min, holding.front().traits),
                      layout_.size(most_nodes, holding.front().traits)};
  }

  // Rules out the other kinds that would pass for having `needs`.
  void keep_to(std::span<const Candidate> kinds, const NodeNeeds& needs) {
    budget_.spend(3 * graph_.steps_for_node_set());
    Bits kept(graph_.node_count());
    for (const Candidate& kind : kinds) kept.add(kind.nodes);
    const auto would_pass = [&](const Candidate& kind) {
      return kind.has(needs) && !kept.has_all(kind.nodes);
    };
    if (std::ranges::any_of(candidates_, would_pass))
      constrain(demand_.request,
                {.op = Constraint::Op::ranks, .values = {graph_.names().ranks(kept.sparse())}});
  }

  const ResourceGraph& graph_;
  const AllocationRules& rules_;
  Demand& demand_;
  ResourceRequest asked_;
  TaskLayout layout_;
  SearchBudget& budget_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::optional<std::string> fit_tasks(const ResourceGraph& graph, const AllocationRules& rules, Demand& demand,
                                     SearchBudget& budget) {
  budget.spend(2 * steps_to_copy(demand.request));
  return TaskFitter(graph, rules, demand, budget).fit();
}

}  // namespace tutti::match
