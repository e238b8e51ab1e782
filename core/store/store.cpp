#include "core/store/store.hpp"

#include "core/store/sqlite_store.hpp"

namespace tutti {

std::unique_ptr<Store> make_store(const std::filesystem::path& location, Disk disk) {
  return std::make_unique<SqliteStore>(location, disk);
}

std::unique_ptr<Store> open_store(const std::filesystem::path& location,
                                  std::span<const Migration> migrations, Disk disk) {
  auto store = make_store(location, disk);
  store->acquire(migrations);
  return store;
}

}  // namespace tutti
