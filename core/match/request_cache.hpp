// Keeps compiled requests, because one job is asked about many times in a row: whether it could ever fit,
// what it counts for, when it fits, and then for its hold.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <unordered_map>

#include "core/match/compiled_request.hpp"
#include "core/model/size.hpp"

namespace tutti::match {

class RequestCache {
 public:
  RequestCache(const ResourceGraph& graph, SearchBudget& budget) : graph_(graph), budget_(budget) {}

  std::shared_ptr<const CompiledRequest> compiled(const Demand& demand) { return find(demand).compiled; }
  Charge charge(const Demand& demand);

 private:
  struct Entry {
    std::shared_ptr<const CompiledRequest> compiled;
    std::optional<Charge> charge;
  };

  Entry& find(const Demand& demand);

  const ResourceGraph& graph_;
  SearchBudget& budget_;
  std::unordered_multimap<std::size_t, Entry> entries_;  // by the hash of the request
  Steps size_ = 0;                                       // what it would take to copy them all
};

}  // namespace tutti::match
