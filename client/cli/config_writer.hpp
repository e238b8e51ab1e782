// Writes the keys and configuration files of a new federation (`tutti init`), or of one new
// member (`tutti join`).
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/members/members.hpp"
#include "core/net/keys.hpp"

namespace tutti::cli {

struct NewCluster {
  std::string name;
  std::string source;
  std::string holds;         // empty for the default
  bool has_streams = false;  // scratch, relay and interactive are turned on
};

struct NewBrokers {
  std::string listen;
  std::string store;    // empty for SQLite
  std::string standby;  // its address; empty for none
};

// Collects files in memory, and then writes them all, or none if any of them exists. Every method
// may throw InputError.
class ConfigWriter {
 public:
  ConfigWriter(std::filesystem::path folder, std::vector<std::string> broker_urls, std::string broker_key,
               std::string proxy);

  // These two return the new member's public key. Every one of `users` is mapped to the current account.
  std::string add_user(const std::string& name);
  std::string add_cluster(const NewCluster& cluster, const std::vector<std::string>& users = {});

  void add_brokers(const NewBrokers& brokers, const net::KeyPair& keys, const Members& members);

  void write() const;

 private:
  [[nodiscard]] std::string connection_text(const std::string& name) const;
  std::string add_keys(const std::filesystem::path& path);

  std::filesystem::path folder_;
  std::vector<std::string> broker_urls_;
  std::string broker_key_;
  std::string proxy_;  // empty for none
  std::map<std::filesystem::path, std::string> texts_;
  std::map<std::filesystem::path, net::KeyPair> keys_;
};

// Writes the files of the brokers, the clusters and the users, and adds an administrator called "admin".
// Returns the broker's public key.
std::string write_federation(const std::filesystem::path& folder, const NewBrokers& brokers,
                             const std::vector<NewCluster>& clusters, std::vector<std::string> users,
                             const std::string& proxy = "");

std::string current_account();

}  // namespace tutti::cli
