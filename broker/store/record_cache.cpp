#include "broker/store/record_cache.hpp"

namespace tutti::broker {
namespace {

std::size_t bytes_kept_for(const Record& record) { return 2 * sizeof record + record.body.size(); }

}  // namespace

const std::string* RecordCache::find(const std::string& kind, const std::string& key) {
  const auto place = places_.find({kind, key});
  if (place == places_.end()) return nullptr;
  records_.splice(records_.begin(), records_, place->second);
  return &records_.front().body;
}

void RecordCache::put(const Record& record) {
  erase({record.kind, record.key});
  if (record.body.empty() || bytes_kept_for(record) > most_bytes_) return;
  places_[{record.kind, record.key}] = records_.insert(records_.begin(), record);
  bytes_ += bytes_kept_for(record);
  while (bytes_ > most_bytes_) erase({records_.back().kind, records_.back().key});
}

void RecordCache::erase(const Name& name) {
  const auto place = places_.extract(name);
  if (!place) return;
  bytes_ -= bytes_kept_for(*place.mapped());
  records_.erase(place.mapped());
}

}  // namespace tutti::broker
