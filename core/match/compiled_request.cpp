#include "core/match/compiled_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "core/match/constraint.hpp"
#include "core/match/node_hardware.hpp"
#include "core/match/placer.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::match {
namespace {

// Thrown and caught within compile_request.
struct UnsatisfiableRequest {
  Shortfall shortfall;
};

[[noreturn]] void reject(std::string resource, std::int64_t wanted, std::string text) {
  throw UnsatisfiableRequest{{.resource = std::move(resource), .wanted = wanted, .text = std::move(text)}};
}

// The power of two that a unit stands for, such as 20 for "MB". Batch systems mean powers of 1024 by MB and
// GB, so those are the same as MiB and GiB.
std::optional<int> bytes_exponent(std::string_view unit) {
  const auto name = lower_case(unit);
  if (name == "b") return 0;
  const auto prefix = std::string_view("kmgtp").find(name.empty() ? '?' : name.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  const auto suffix = name.substr(1);
  if (!suffix.empty() && suffix != "b" && suffix != "ib") return std::nullopt;
  return 10 * static_cast<int>(prefix + 1);
}

Count in_own_unit(const Resource& resource, const Count& count, const TypeInfo& pool) {
  // Fluxion's memory is in GB where a graph does not say.
  const std::string_view own =
      pool.unit.empty() && pool.name == "memory" ? "GB" : std::string_view(pool.unit);
  if (resource.unit.empty() || own.empty() || resource.unit == own) return count;
  const auto from = bytes_exponent(resource.unit);
  const auto to = bytes_exponent(own);
  if (!from || !to) {
    reject(resource.type, count.min,
           fmt::format("asks for {} in {}, but the cluster counts it in {}", pool.name,
                       excerpt(resource.unit), own));
  }
  const auto convert = [shift = *from - *to](std::int64_t amount) {
    amount = capped_product(amount, 1);
    return shift >= 0 ? capped_product(amount, std::int64_t{1} << shift)
                      : divide_up(amount, std::int64_t{1} << -shift);
  };
  const auto& [min, max, step, operand] = count;
  return {convert(min), convert(max), step, step == CountOperator::add ? convert(operand) : operand};
}

void add_leaf_amount(std::vector<LeafAmount>& leaf_amounts, TypeId type, std::int64_t amount) {
  const auto known = std::ranges::find(leaf_amounts, type, &LeafAmount::type);
  if (known == leaf_amounts.end()) {
    leaf_amounts.push_back({type, amount});
  } else {
    known->amount = capped_product(known->amount + amount, 1);
  }
}

// Rewrites n slots of m nodes each as n * m whole nodes, which can be found all at once.
Term without_needless_slot(Term term) {
  if (!term.slot || term.with.size() != 1 || !term.with.front().is_node()) return term;
  Term& nodes = term.with.front();
  const auto fixed = [](const Count& count) { return count.min == count.max; };
  if (nodes.count.max == 1) {
    nodes.count = term.count;
    nodes.counts = term.counts;
  } else if (fixed(term.count) && fixed(nodes.count)) {
    nodes.count = {capped_product(term.count.min, nodes.count.min)};
  } else {
    return term;
  }
  return std::move(nodes);
}

class RequestCompiler {
 public:
  RequestCompiler(const ResourceGraph& graph, CompiledRequest& compiled, SearchBudget& budget)
      : graph_(graph), compiled_(compiled), budget_(budget) {}

  void compile() {
    if (compiled_.request.resources.empty()) reject("request", 0, "asks for no resources");
    compiled_.eligible = nodes_meeting(graph_, compiled_.request.constraint, budget_);
    compiled_.eligible &= graph_.offered_nodes();
    if (!compiled_.request.partition.empty()) enter_partition(compiled_.request.partition);
    const NodeHardware hardware = find_hardware(graph_, compiled_.request, budget_);
    if (hardware.lack) throw UnsatisfiableRequest{*hardware.lack};
    if (hardware.nodes) compiled_.eligible &= *hardware.nodes;
    gpu_type_ = hardware.gpu_type;
    compiled_.terms = read_all(compiled_.request.resources, false);
    for (const auto& [name, count] : compiled_.request.licenses)
      compiled_.terms.push_back(license(name, count));
    for (auto& term : compiled_.terms) {
      find_nodes(term);
      if (term.is_node()) term.count.max = largest_step(term, compiled_.max_nodes);
    }
    if (compiled_.smallest_nodes) keep_smallest_nodes();
    for (const auto& term : compiled_.terms) compiled_.least_load += least_load(term);
  }

 private:
  void enter_partition(const std::string& name) {
    const auto& partitions = graph_.partitions();
    const auto partition = std::ranges::find(partitions, name, &PartitionSpec::name);
    if (partition == partitions.end()) {
      std::string known;
      for (const auto& other : partitions) known += (known.empty() ? "" : ", ") + other.name;
      reject("partition", 1,
             fmt::format("needs partition {}, and the cluster has {}", excerpt(name),
                         known.empty() ? "no partitions" : "only " + known));
    }
    compiled_.eligible &= graph_.names().among_ranks(partition->ranks, budget_);
    compiled_.max_nodes = partition->max_nodes.value_or(most_nodes);
    compiled_.max_duration = partition->max_duration;
  }

  Term license(const std::string& name, std::int64_t count) {
    const std::string type = std::string(license_prefix) + name;
    if (!graph_.find_type(type))
      reject(type, count,
             fmt::format("needs the licence {}, and the cluster has none of that name", excerpt(name)));
    Term term = read({.type = type, .count = {count}}, false);
    term.license = true;
    return term;
  }

  std::vector<Term> read_all(std::span<const Resource> resources, bool in_slot) {
    std::vector<Term> terms;
    terms.reserve(resources.size());
    for (const auto& resource : resources) terms.push_back(without_needless_slot(read(resource, in_slot)));
    // Containers such as sockets go first, before a sibling term takes single cores out of them.
    if (terms.size() > 1) {
      std::ranges::stable_sort(terms, std::greater{}, [&](const Term& term) {
        const auto& type = graph_.type(term.type);
        return std::tuple(type.most.nodes, term.slot ? term.leaf_amounts.empty() : !type.leaf,
                          term.exclusive);
      });
    }
    return terms;
  }

  Term read(const Resource& resource, bool in_slot) {
    budget_.spend(15 * steps_to_allocate);
    const auto& count = resource.count;
    if (count.min < 1 || count.max < count.min || count.operand < 1 || count.min > largest_amount) {
      reject("request", count.min, fmt::format("has an impossible count of {}", excerpt(resource.type)));
    }
    Term term{.slot = resource.type == "slot", .count = count, .counts = resource.counts};
    if (!std::ranges::is_sorted(term.counts) || (!term.counts.empty() && term.counts.front() != count.min))
      reject("request", count.min, "has a list of counts that is out of order");
    if (term.slot && resource.with.empty()) reject("request", 0, "has a slot with nothing in it");
    if (!term.slot) {
      const auto type = graph_.find_type(resource.type);
      if (!type) {
        reject(resource.type, count.min,
               fmt::format("needs {}, and the cluster lists none", excerpt(resource.type)));
      }
      term.type = *type == TypeId::gpu ? gpu_type_ : *type;
      if (!resource.unit.empty()) {
        term.count = in_own_unit(resource, count, graph_.type(*type));
        for (auto& listed : term.counts) listed = in_own_unit(resource, {listed}, graph_.type(*type)).min;
      }
    }
    term.count.max = compiled_.smallest_nodes
                         ? term.count.min
                         : std::max(term.count.min, std::min(term.count.max, largest_amount));
    // A leaf is taken even if it is not called exclusive: otherwise the job would be given nothing.
    term.exclusive = in_slot || term.slot || resource.exclusive || resource.with.empty();
    term.with = read_all(resource.with, in_slot || term.slot);
    term.ranged_beneath = std::ranges::any_of(term.with, [](const Term& child) {
      return child.ranged_beneath || child.count.max > child.count.min;
    });
    term.leaf_amounts = leaf_amounts_of(term);
    return term;
  }

  [[nodiscard]] bool is_countable_leaf(const Term& term) const {
    const auto& type = graph_.type(term.type);
    return !term.slot && term.with.empty() && type.leaf && type.in_nodes && type.even_size > 0;
  }

  [[nodiscard]] std::vector<LeafAmount> leaf_amounts_of(const Term& term) const {
    std::vector<LeafAmount> leaf_amounts;
    if (is_countable_leaf(term) && graph_.type(term.type).even_size == 1)
      leaf_amounts.push_back({term.type, 1});
    if (!term.slot && !term.is_node()) return leaf_amounts;
    for (const auto& child : term.with) {
      if (is_countable_leaf(child)) {
        add_leaf_amount(leaf_amounts, child.type,
                        divide_up(child.count.min, graph_.type(child.type).even_size));
      } else if (child.slot && !child.leaf_amounts.empty()) {
        for (const auto& [type, amount] : child.leaf_amounts)
          add_leaf_amount(leaf_amounts, type, capped_product(amount, child.count.min));
      } else {
        return {};
      }
    }
    return leaf_amounts;
  }

  // Must one copy of the term lie within one node? For a slot, that is so if something in the slot lies
  // inside nodes and nothing in it spans them.
  [[nodiscard]] bool lies_in_node(const Term& term) const {
    if (!term.slot) return !term.is_node() && graph_.type(term.type).in_nodes;
    return std::ranges::any_of(term.with, [&](const Term& child) { return lies_in_node(child); }) &&
           !spans_nodes(term);
  }

  [[nodiscard]] bool spans_nodes(const Term& term) const {
    budget_.spend(steps_to_look_up);
    if (!term.slot) return term.is_node() || graph_.type(term.type).holds_nodes;
    return std::ranges::any_of(term.with, [&](const Term& child) { return spans_nodes(child); });
  }

  void find_nodes(Term& term) {
    if (term.is_node() || lies_in_node(term)) {
      budget_.spend(2 * graph_.steps_for_node_set());
      compiled_.steps_to_copy += graph_.steps_for_node_set() + std::ssize(graph_.topology().kinds);
      term.usable_nodes = Bits(graph_.node_count());
      for (const auto& kind : graph_.topology().kinds) {
        budget_.spend(std::ssize(kind.nodes));
        term.copies_in_kind.push_back(copies_on_idle(graph_, term, *kind.nodes.front(), budget_));
        if (term.copies_in_kind.back() > 0) term.usable_nodes.add(kind.nodes);
      }
      term.usable_nodes &= compiled_.eligible;
      for (Index word = 0; word < term.usable_nodes.words(); ++word) {
        if (term.usable_nodes[word] == 0) continue;
        if (term.end_word == 0) term.first_word = word;
        term.end_word = word + 1;
      }
    }
    if (term.from_nodes() && (term.slot || !graph_.type(term.type).outside_nodes)) return;
    for (auto& child : term.with) find_nodes(child);
    if (term.slot && term.with.size() > 1) find_enclosing_units(term);
  }

  void find_enclosing_units(Term& slot) const {
    const OuterTree& outer = graph_.topology().outer;
    const auto holds = [&](Index unit, const Term& child) {
      budget_.spend(steps_to_look_up + 4 * Steps{words_for(outer.unit_tree.units[unit].end - unit)});
      if (child.slot || !graph_.type(child.type).outside_nodes) return !outer.nodes[unit].empty();
      return outer.unit_tree.count_beneath(child.type, unit) >
             (outer.unit_tree.units[unit].type == child.type ? 1 : 0);
    };
    for (Index unit = 0; unit < outer.unit_tree.units.size(); ++unit) {
      if (!std::ranges::all_of(slot.with, [&](const Term& child) { return holds(unit, child); })) continue;
      if (!slot.enclosing_units.empty() && unit < outer.unit_tree.units[slot.enclosing_units.back()].end)
        slot.enclosing_units.pop_back();
      slot.enclosing_units.push_back(unit);
    }
  }

  // Narrows each term of whole nodes to the smallest sizes of node that together have enough
  // nodes for all such terms.
  void keep_smallest_nodes() {
    std::int64_t wanted = 0;
    for (const auto& term : compiled_.terms) wanted += term.is_whole_nodes() ? term.count.min : 0;
    std::map<std::pair<std::int64_t, std::int64_t>, Bits> by_size;
    for (const auto& [unit_tree, nodes] : graph_.topology().kinds) {
      budget_.spend(graph_.steps_for_node_set());
      by_size.try_emplace({unit_tree.size.gpus, unit_tree.size.cores}, graph_.node_count())
          .first->second.add(nodes);
    }
    for (auto& term : compiled_.terms) {
      if (!term.is_whole_nodes()) continue;
      budget_.spend(3 * std::ssize(by_size) * graph_.steps_for_node_set());
      Bits kept(graph_.node_count());
      for (const auto& [size, nodes] : by_size) {
        if (kept.count() < wanted) kept |= nodes & term.usable_nodes;
      }
      term.usable_nodes = std::move(kept);
    }
  }

  [[nodiscard]] ClusterLoad least_load(const Term& term) const {
    if (!goes_to_nodes(graph_, term, 0)) return {};
    const auto copies = term.count.min;
    if (term.is_whole_nodes()) return {copies, capped_product(copies, graph_.type(TypeId::node).least.cores)};
    return {0, capped_product(copies, term.amount_of(TypeId::core))};
  }

  const ResourceGraph& graph_;
  CompiledRequest& compiled_;
  SearchBudget& budget_;
  TypeId gpu_type_ = TypeId::gpu;
};

Steps steps_to_copy_text(const std::string& text) { return steps_to_allocate + std::ssize(text) / 8; }

Steps steps_to_copy_all(std::span<const Resource> resources) {
  Steps steps = 0;
  for (const Resource& resource : resources)
    steps += steps_to_copy_text(resource.type) + steps_to_copy_text(resource.unit) +
             std::ssize(resource.counts) + steps_to_copy_all(resource.with);
  return steps;
}

Steps steps_to_copy_all(const Constraint& constraint) {
  Steps steps = steps_to_allocate;
  for (const std::string& value : constraint.values) steps += steps_to_copy_text(value);
  for (const Constraint& term : constraint.terms) steps += steps_to_copy_all(term);
  return steps;
}

}  // namespace

Steps steps_to_copy(const ResourceRequest& request) {
  Steps steps = steps_to_copy_all(request.resources) + steps_to_copy_all(request.constraint) +
                steps_to_copy_text(request.partition);
  for (const std::string& type : request.gpu_types) steps += steps_to_copy_text(type);
  for (const auto& [name, count] : request.licenses) steps += 2 * steps_to_copy_text(name);
  if (!request.tasks) return steps;
  for (const auto& [name, amount] : request.tasks->gres) steps += 2 * steps_to_copy_text(name);
  return steps + steps_to_allocate;
}

CompiledRequest compile_request(const ResourceGraph& graph, const Demand& demand, SearchBudget& budget) {
  const Steps steps = steps_to_copy(demand.request);
  budget.spend(steps);
  CompiledRequest compiled{.request = demand.request,
                           .smallest_nodes = demand.smallest_nodes,
                           .fewest_nodes = demand.fewest_nodes,
                           .idle_nodes_only = demand.shares_nodes == false,
                           .steps_to_copy = 2 * steps + graph.steps_for_node_set()};
  try {
    RequestCompiler(graph, compiled, budget).compile();
  } catch (const UnsatisfiableRequest& refusal) {
    compiled.unsatisfiable = refusal.shortfall;
  } catch (const InputError& error) {
    compiled.unsatisfiable = {.resource = "request",
                              .text = fmt::format("has a bad constraint: {}", error.what())};
  }
  return compiled;
}

bool goes_to_nodes(const ResourceGraph& graph, const Term& term, Index outer_unit) {
  const auto& outer = graph.topology().outer;
  if (!term.from_nodes() || term.is_node()) return term.from_nodes();
  if (outer.nodes[outer_unit].empty()) return false;
  // Cores and GPUs outside nodes, such as a storage server's, are not for computing on. For any other type, a
  // pool of the rack's own is used in preference to its nodes' pools.
  const bool computes =
      term.slot || term.type == TypeId::core || term.type == TypeId::gpu || graph.type(term.type).gpu_type;
  return computes || outer.unit_tree.count_beneath(term.type, outer_unit) == 0;
}

}  // namespace tutti::match
