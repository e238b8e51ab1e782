#include "core/store/store.hpp"

#include "core/store/sqlite_store.hpp"

namespace tutti {

std::unique_ptr<Store> make_store(const std::filesystem::path& location) {
  return std::make_unique<SqliteStore>(location);
}

std::unique_ptr<Store> open_store(const std::filesystem::path& location,
                                  std::span<const Migration> migrations) {
  auto store = make_store(location);
  store->acquire(migrations);
  return store;
}

}  // namespace tutti
