// Opens the broker's store, and copies it: --backup, --restore and --move-store. These throw StoreError.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "broker/daemon/config.hpp"
#include "core/store/store.hpp"

namespace tutti::broker {

std::span<const Migration> broker_migrations();

// Throws if the store, which must have been acquired, has been moved away or was never moved in whole.
void require_in_service(Store& store, const StoreLocation& location);

void back_up_store(const BrokerConfig& config, const std::filesystem::path& copy);

// The destination must be empty, or out of service.
void restore_store(const BrokerConfig& config, const std::filesystem::path& copy);
// The source keeps its records, and is out of service afterwards.
void move_store(const BrokerConfig& config, const StoreLocation& destination);

}  // namespace tutti::broker
