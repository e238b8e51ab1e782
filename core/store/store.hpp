// Where a daemon keeps the records that must survive a crash. This folder keeps them in SQLite, and
// broker/store in PostgreSQL.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/record.hpp"
#include "core/store/disk.hpp"

namespace tutti {

// The store cannot be used. The message names the store, the cause and the remedy. A daemon that gets this
// error stops, without sending anything that depends on the failed call. A store's files can also fail with
// std::system_error, which a daemon treats in the same way.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Another daemon has the store.
class StoreInUse : public StoreError {
 public:
  using StoreError::StoreError;
};

// Turns the records of one version into those of the next. A store's version is one more than the number of
// migrations that it has been through, so a released list of migrations may only be appended to.
using Migration = std::function<void(std::vector<Record>& records)>;

// The migration to a version that only adds fields or kinds of record. It makes an older program refuse the
// store, rather than overlook them.
inline void only_additions(std::vector<Record>& /*records*/) {}

// A durable map from a record's kind and key to its body. A kind is a short word, while keys and bodies may
// hold any bytes. Every call blocks, and one thread at a time may use the object.
//
// The comments below are the contract that every implementation must keep, and
// tests/broker/store/store_contract_test.cpp checks it.
// Once a call has thrown, the caller may only destroy the object.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  // Makes this object the store's only writer, until the object is destroyed or its process dies. Call this
  // once, before load() or write(), which otherwise throw BrokenInvariant.
  //
  // A store that does not exist yet is created empty, at the latest version. An older store goes through the
  // migrations that it has missed, in one transaction: if a migration throws, the exception passes to the
  // caller and the store stays as it was. A store that is newer than `migrations`, is damaged, or already has
  // a writer is refused with StoreError and left unchanged.
  virtual void acquire(std::span<const Migration> migrations) = 0;

  // Returns every record, sorted by kind and then by key, byte by byte. Throws StoreError rather than return
  // a record that differs from what was written.
  [[nodiscard]] std::vector<Record> load() { return load_except({}); }

  // The same, without the records of one kind. Those are never held all at once.
  [[nodiscard]] virtual std::vector<Record> load_except(std::string_view kind) = 0;

  // Returns the body of one record, which is empty if there is no such record. It is checked as by load().
  [[nodiscard]] virtual std::string read(const std::string& kind, const std::string& key) = 0;

  // Applies the records in order, as one transaction. A record replaces the one with the same kind and key,
  // and a record with an empty body deletes it. An empty list costs nothing.
  //
  // When the call returns, the records will survive a crash or a power cut, so the daemon may send the
  // messages that depend on them. If the call throws StoreError or the process dies during it, the next
  // writer finds either all of the records or none.
  virtual void write(std::span<const Record> records) = 0;

  // Copies the store, as it stood between two writes, into a new file that only its owner can read. The copy
  // is a SQLite store of the same version, and `extra` is written to the copy alone. The broker uses `extra`
  // to mark a backup, so that it can tell when it has been started from one.
  //
  // This call needs no acquire(), and does not disturb a writer in another process. Throws StoreError if the
  // store does not exist, or if `copy` does. A copy appears whole or not at all.
  virtual void back_up(const std::filesystem::path& copy, std::span<const Record> extra) = 0;
};

// Returns the store at `location` without reading, creating or locking anything. A location is the path of a
// SQLite file. On a shared disk locks cannot be trusted, so the caller must see that no other process opens
// the store, even to back it up.
std::unique_ptr<Store> make_store(const std::filesystem::path& location, Disk disk = Disk::local);

// Calls make_store() and then acquire(), as a daemon does when it starts.
std::unique_ptr<Store> open_store(const std::filesystem::path& location,
                                  std::span<const Migration> migrations = {}, Disk disk = Disk::local);

}  // namespace tutti
