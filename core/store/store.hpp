// A daemon's durable records, in one SQLite file of mode 0600.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "core/model/record.hpp"

namespace tutti {

// The text names the file, the cause and the remedy. A daemon that gets one stops.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Turns the records of one version into those of the next. A store's version is one more than the number of
// migrations that it has been through, so a released list is only ever added to.
using Migration = std::function<void(std::vector<Record>& records)>;

class Store {
 public:
  // Makes the store and its folder if need be, and migrates an older one in a single transaction. Refuses one
  // that is newer, damaged, or in use by another daemon, and leaves it as it was.
  explicit Store(const std::filesystem::path& path, std::span<const Migration> migrations = {});
  ~Store();

  // In order of kind, then key.
  [[nodiscard]] std::vector<Record> load();

  // All or nothing, and on disk when it returns. An empty body deletes its entry.
  void write(std::span<const Record> records);

  // A consistent copy, with `extra` written into it, of a store that may be in use. `copy` must not exist.
  static void back_up(const std::filesystem::path& path, const std::filesystem::path& copy,
                      std::span<const Record> extra = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti
