// Local accounts, and acting as one.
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

// What a login would start with. Of this process's own variables it has only PATH and LANG.
Variables login_environment(const Account& account);

// This process's environment.
Variables own_environment();

// While it lives, this thread reaches files with the account's rights and not with root's.
class ActingAs {
 public:
  explicit ActingAs(const Account& account);
  ActingAs(const ActingAs&) = delete;
  ~ActingAs();
};

}  // namespace tutti
