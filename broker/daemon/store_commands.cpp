#include "broker/daemon/store_commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "broker/daemon/shared_settings.hpp"
#include "broker/engine/engine.hpp"
#include "broker/store/postgres_store.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::broker {
namespace {

// The body of this record says why no broker may use the store.
constexpr const char* out_of_service_key = "out-of-service";
constexpr const char* not_filled = "it was being filled when that was cut short; repeat that command";

Record out_of_service(std::string why) { return {federation_kind, out_of_service_key, std::move(why)}; }

std::unique_ptr<Store> store_at(const StoreLocation& location) {
  if (const auto* url = std::get_if<PostgresUrl>(&location)) return std::make_unique<PostgresStore>(*url);
  return make_store(std::get<std::filesystem::path>(location));
}

std::unique_ptr<Store> acquire_store_at(const StoreLocation& location) {
  auto store = store_at(location);
  store->acquire(broker_migrations());
  return store;
}

std::vector<Record> engine_records_of(Store& store, const std::string& name) {
  std::vector<Record> records = store.load_except(federation_kind);
  if (records.empty()) throw StoreError(name + ": there is no store here, so nothing was copied");
  return records;
}

// Leaves the store out of service. A statement's size is limited, so the records go in several writes.
void replace_records(Store& store, std::vector<Record> records) {
  constexpr std::size_t bytes_a_write = std::size_t{8} << 20;
  std::vector<Record> changes{out_of_service(not_filled)};
  for (Record& old : store.load()) {
    if (old.key != out_of_service_key) changes.push_back({std::move(old.kind), std::move(old.key)});
  }
  std::ranges::move(records, std::back_inserter(changes));
  for (auto first = changes.begin(); first != changes.end();) {
    auto last = first;
    for (std::size_t bytes = 0; last != changes.end() && bytes < bytes_a_write; ++last)
      bytes += sizeof(Record) + last->body.size();
    store.write({first, last});
    first = last;
  }
}

// A store that was moved away from may be replaced only by one that is in service, and so is the later.
std::unique_ptr<Store> acquire_destination(const StoreLocation& location, bool source_is_in_service) {
  auto store = acquire_store_at(location);
  const std::string why_unused = store->read(federation_kind, out_of_service_key);
  const bool may_be_replaced = why_unused == not_filled || (source_is_in_service && !why_unused.empty());
  if (!may_be_replaced && !store->read("broker", "counters").empty()) {
    throw StoreError(
        name_of(location) +
        " has a store already, so nothing was copied; back that up if you need it, and remove it");
  }
  return store;
}

}  // namespace

std::span<const Migration> broker_migrations() {
  static const std::array<Migration, 5> migrations{store_descriptions_apart, only_additions, only_additions,
                                                   only_additions, only_additions};
  return migrations;
}

void require_in_service(Store& store, const StoreLocation& location) {
  if (const std::string why = store.read(federation_kind, out_of_service_key); !why.empty())
    throw StoreError(fmt::format("{}: the store is out of service: {}", name_of(location), why));
}

void back_up_store(const BrokerConfig& config, const std::filesystem::path& copy) {
  store_at(config.store)
      ->back_up(copy, std::array{backup_marker(), out_of_service(""), Record{federation_kind, leader_key},
                                 Record{federation_kind, settings_key}});
}

// Opening a store changes its file, so a copy of the copy is opened.
void restore_store(const BrokerConfig& config, const std::filesystem::path& copy) {
  const ScratchFolder scratch;
  make_store(copy)->back_up(scratch.path() / "copy", std::array{backup_marker()});
  std::vector<Record> records = engine_records_of(*acquire_store_at(scratch.path() / "copy"), copy);
  if (std::holds_alternative<PostgresUrl>(config.store)) {
    SharedSettings settings(config);
    settings.take_files("", config);
    std::ranges::move(settings.take_writes(config), std::back_inserter(records));
  }
  const auto store = acquire_destination(config.store, true);
  replace_records(*store, std::move(records));
  store->write(std::array{out_of_service("")});
}

void move_store(const BrokerConfig& config, const StoreLocation& destination) {
  const std::string from = name_of(config.store);
  const std::string to = name_of(destination);
  if (from == to) throw InputError(fmt::format("{} already names {} as its store", config.path.string(), to));
  const auto source = acquire_store_at(config.store);
  const std::string moved = fmt::format("it was moved to {}; name that in `store`", to);
  const bool is_repeated = source->read(federation_kind, out_of_service_key) == moved;
  if (!is_repeated) require_in_service(*source, config.store);
  std::vector<Record> records = engine_records_of(*source, from);
  const auto store = acquire_destination(destination, !is_repeated);

  SharedSettings settings(config);
  const std::string stored = source->read(federation_kind, settings_key);
  const bool was_shared = std::holds_alternative<PostgresUrl>(config.store);
  const bool is_shared = std::holds_alternative<PostgresUrl>(destination);
  was_shared ? settings.follow(stored, config) : settings.take_files(stored, config);
  if (was_shared && !is_shared) settings.hand_over_to_files(config);
  std::ranges::move(settings.take_writes(config), std::back_inserter(records));

  // In this order, the two are never both in service.
  replace_records(*store, std::move(records));
  source->write(std::array{out_of_service(moved)});
  store->write(std::array{out_of_service("")});
  if (is_shared) settings.copy_to_files();
}

}  // namespace tutti::broker
