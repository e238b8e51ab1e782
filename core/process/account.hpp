// Looks up local UNIX accounts, and lets a daemon that runs as root access files as one of them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/model/launch.hpp"

namespace tutti {

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
  std::string shell;
};

std::optional<Account> find_account(const std::string& name);
std::optional<gid_t> find_group(const std::string& name);
std::string group_name(gid_t id);  // or its number, if it has none

// Returns the variables that a login as the account would start with. Only PATH and LANG are copied
// from this process.
Variables login_environment(const Account& account);

// This process's environment.
Variables own_environment();

// While this object exists, the current thread accesses files with the account's rights instead of root's.
class ActingAs {
 public:
  explicit ActingAs(const Account& account);
  ActingAs(const ActingAs&) = delete;
  ~ActingAs();
};

}  // namespace tutti
