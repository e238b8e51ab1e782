#include "agent/backends/pbs/select.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/model/arithmetic.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using PbsNodeList = std::vector<const PbsNode*>;

// `count` chunks, each with these amounts.
struct Chunks {
  std::int64_t count = 1;
  Amounts each;
  bool one_to_a_node = true;
  // For a chunk that asks for no memory: how much it gets of that which goes with its CPUs, and at most.
  double share_of_memory = 0;
  std::int64_t most_memory = 0;
};

std::string chunk_text(std::int64_t count, const std::string& where, const Amounts& amounts) {
  std::string text = std::to_string(count) + (where.empty() ? "" : ':' + where);
  for (const auto& [name, amount] : amounts)
    text += fmt::format(":{}={}{}", name, amount, name == "mem" ? "mb" : "");
  return text;
}

// Tutti's names for a site's resources are in lower case, and PBS's need not be.
std::string as_the_site_spells(const std::string& name, const PbsNodeList& nodes) {
  for (const PbsNode* node : nodes) {
    for (const auto& [own, amount] : node->amounts) {
      if (lower_case(own) == name) return own;
    }
  }
  return name;
}

// A part that names nodes gets a chunk on each. Any other gets a chunk for each task, or for each GPU.
Chunks chunks_of(const BatchSubmission& submission, const PbsNodeList& nodes) {
  const ResourceTotals& totals = submission.totals;
  const Launch& launch = submission.part.launch;
  const std::int64_t cores = std::max<std::int64_t>(totals.cores, totals.whole ? 0 : 1);
  Chunks chunks{std::max<std::int64_t>(totals.nodes, 1)};
  std::int64_t tasks = launch.tasks > 0 ? launch.tasks : launch.tasks_per_node * chunks.count;
  if (tasks == 0)
    tasks = totals.whole ? chunks.count : cores / std::max<std::int64_t>(launch.cores_per_task, 1);
  if (names_no_node(submission.part) && totals.nodes != 1) {
    chunks.one_to_a_node = false;
    chunks.count = std::clamp<std::int64_t>(totals.gpus > 0 ? std::min(totals.gpus, tasks) : tasks, 1, cores);
  }
  const auto share = [&](std::int64_t total) { return divide_up(total, chunks.count); };
  chunks.each = {{"ncpus", share(cores)},
                 {"ngpus", share(totals.gpus)},
                 {"mem", share(totals.memory_mb)},
                 {"mpiprocs", std::max<std::int64_t>(share(tasks), 1)},
                 {"ompthreads", launch.cores_per_task}};
  for (const auto& [name, total] : totals.gres) chunks.each[as_the_site_spells(name, nodes)] = share(total);
  std::erase_if(chunks.each, [](const auto& entry) { return entry.second == 0; });
  return chunks;
}

// A whole node comes with all of its CPUs and GPUs, even at a site that confines a job to what it asks for.
Amounts chunk_on(const PbsNode& node, const Chunks& chunks, bool takes_all) {
  Amounts amounts = chunks.each;
  for (const char* name : {"ncpus", "ngpus"}) {
    if (takes_all && node.amounts.contains(name)) amounts[name] = node.amounts.at(name);
  }
  if (chunks.share_of_memory > 0) {
    const std::int64_t with_its_cpus =
        amount_of(node.amounts, "mem") * amounts["ncpus"] / node.amounts.at("ncpus");
    amounts["mem"] =
        std::min(static_cast<std::int64_t>(static_cast<double>(with_its_cpus) * chunks.share_of_memory),
                 chunks.most_memory);
  }
  return amounts;
}

std::int64_t chunks_that_fit(const PbsNode& node, const Amounts& each) {
  std::int64_t most = largest_amount;
  for (const auto& [name, amount] : each) {
    if (amount > 0 && name != "mpiprocs" && name != "ompthreads")
      most = std::min(most, amount_of(node.amounts, name) / amount);
  }
  return most;
}

std::string on_named_nodes(const Chunks& chunks, const PbsNodeList& nodes, bool takes_all) {
  std::vector<std::string> named;
  std::int64_t left = chunks.count;
  for (const PbsNode* node : nodes) {
    const std::int64_t count = std::min(chunks_that_fit(*node, chunks.each),
                                        chunks.one_to_a_node ? std::min<std::int64_t>(left, 1) : left);
    if (count == 0) continue;
    named.push_back(chunk_text(count, node->selector(), chunk_on(*node, chunks, takes_all)));
    left -= count;
  }
  if (left > 0) throw SiteError("its nodes do not have room for its tasks");
  return fmt::to_string(fmt::join(named, "+"));
}

// PBS cannot be told to avoid a node. So a chunk names resources that all the allowed nodes have, until none
// of the others would do. Nothing if there are no such resources.
std::optional<std::string> traits_that_select(const PbsNodeList& allowed, PbsNodeList others) {
  std::vector<std::string> chosen;
  for (const std::string& trait : allowed.front()->traits) {
    const auto has_it = [&](const PbsNode* node) { return node->traits.contains(trait); };
    // To PBS, a number means "at least".
    const bool is_a_number =
        trait.find_first_not_of("0123456789.-", trait.find('=') + 1) == std::string::npos;
    if (is_a_number || trait.find_first_of(":+ \"'") != std::string::npos ||
        !std::ranges::all_of(allowed, has_it))
      continue;
    if (std::erase_if(others, std::not_fn(has_it)) > 0) chosen.push_back(trait);
  }
  return others.empty() ? std::optional{fmt::to_string(fmt::join(chosen, ":"))} : std::nullopt;
}

std::string for_a_placeholder(Chunks chunks, PbsNodeList allowed, const PbsNodeList& others, bool takes_all) {
  const auto traits = traits_that_select(allowed, others);
  if (!traits) {
    std::ranges::stable_sort(allowed, {}, [](const PbsNode* node) {
      return std::pair{node->down.has_value(), node->jobs.size()};
    });
    return on_named_nodes(chunks, allowed, takes_all);
  }
  for (const char* name : {"ncpus", "ngpus"}) {
    const auto amount = [name](const PbsNode* node) { return amount_of(node->amounts, name); };
    const std::int64_t least = amount(std::ranges::min(allowed, {}, amount));
    if (takes_all && least > 0) chunks.each[name] = least;
  }
  return chunk_text(chunks.count, *traits, chunks.each);
}

}  // namespace

PbsSelect select_for_reservation(std::span<const PbsNode* const> nodes) {
  std::vector<std::string> chunks;
  for (const PbsNode* node : nodes) chunks.push_back(chunk_text(1, node->selector(), node->amounts));
  return {fmt::to_string(fmt::join(chunks, "+")), "scatter:exclhost"};
}

// Of any resource that a job does not name, PBS gives it all that its reservation has, and no other job could
// run there. So each is named.
PbsSelect select_in_reservation(const BatchSubmission& submission, const PbsNodes& nodes,
                                const PbsObject& reservation, std::int64_t most_memory) {
  const PbsNodeList own = nodes.named(submission.part.grant.hosts);
  Chunks chunks = chunks_of(submission, own);
  const bool names_memory = chunks.each.contains("mem");
  std::int64_t memory = 0;
  for (const std::int64_t rank : nodes.ranks_in(reservation.text("resv_nodes"))) {
    memory += amount_of(nodes.all()[rank].amounts, "mem");
    for (const auto& [name, amount] : nodes.all()[rank].amounts) {
      if (reservation.count("Resource_List." + name) > 0) chunks.each.emplace(name, 0);
    }
  }
  // Memory that the ledger has not booked for this part may be booked for another on the same node.
  const bool has_its_nodes = submission.totals.whole || (submission.reservation && !submission.shares_nodes);
  if (!names_memory && has_its_nodes && memory > 0) {
    const std::int64_t reserved = std::min(reservation.count("Resource_List.mem").value_or(0), memory);
    chunks.share_of_memory = static_cast<double>(reserved) / static_cast<double>(memory);
    chunks.most_memory = most_memory / chunks.count;
  }
  // Parts that are spread over the same nodes must leave it to PBS which cores each gets.
  if (!chunks.one_to_a_node && submission.shares_nodes && submission.reservation)
    return {chunk_text(chunks.count, "", chunks.each), "free"};
  return {on_named_nodes(chunks, own, submission.totals.whole), chunks.one_to_a_node ? "scatter" : "free"};
}

// Memory that the part does not name is left to the site's default, as a limit may be lower.
PbsSelect select_for_placeholder(const BatchSubmission& submission, const PbsNodes& nodes,
                                 const Ranks& usable) {
  const bool is_whole = submission.totals.whole;
  const Ranks allowed_ranks =
      submission.excluded_hosts.empty() ? usable : parse_idset(submission.allowed_ranks);
  PbsNodeList in_queue;
  for (const std::int64_t rank : usable) in_queue.push_back(&nodes.all()[rank]);
  const Chunks chunks = chunks_of(submission, in_queue);
  const std::vector<std::string>& gpu_types = submission.part.demand.request.gpu_types;
  PbsNodeList allowed;
  PbsNodeList others;
  for (const std::int64_t rank : usable) {
    const PbsNode& node = nodes.all()[rank];
    const bool suits = std::ranges::binary_search(allowed_ranks, rank) &&
                       (gpu_types.empty() || std::ranges::count(gpu_types, node.gpu_type()) > 0);
    if (chunks_that_fit(node, chunks.each) > 0) (suits ? allowed : others).push_back(&node);
  }
  if (allowed.empty()) throw SiteError("no node of its queue has room for one of its tasks");
  return {for_a_placeholder(chunks, allowed, others, is_whole), is_whole               ? "scatter:exclhost"
                                                                : chunks.one_to_a_node ? "scatter"
                                                                                       : "free"};
}

}  // namespace tutti::agent
