// The default store: one SQLite file of mode 0600, with a lock file beside it that keeps a second daemon out.
// Daemons get it from make_store(), and do not include this header.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/store/store.hpp"

namespace tutti {

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(std::filesystem::path path, Disk disk = Disk::local);
  ~SqliteStore() override;

  // Also creates the file's folder, if that is missing.
  void acquire(std::span<const Migration> migrations) override;
  [[nodiscard]] std::vector<Record> load_except(std::string_view kind) override;
  [[nodiscard]] std::string read(const std::string& kind, const std::string& key) override;
  void write(std::span<const Record> records) override;
  void back_up(const std::filesystem::path& copy, std::span<const Record> extra) override;

 private:
  struct LockedDatabase;
  LockedDatabase& acquired();

  std::filesystem::path path_;
  Disk disk_;
  std::unique_ptr<LockedDatabase> locked_;  // null until acquire()
};

// Writes the backup of another kind of store. `read_all` gives the sink every record in turn.
using RecordSink = std::function<void(const Record&)>;
void write_backup(const std::filesystem::path& copy, std::size_t version,
                  const std::function<void(const RecordSink&)>& read_all);

}  // namespace tutti
