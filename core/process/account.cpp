#include "core/process/account.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace tutti {

std::optional<Account> find_account(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(65536);
  ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return {};

  int count = 0;
  ::getgrouplist(entry.pw_name, entry.pw_gid, nullptr, &count);
  std::vector<gid_t> groups(static_cast<std::size_t>(count), entry.pw_gid);
  ::getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count);
  return Account{entry.pw_name, entry.pw_uid, entry.pw_gid, std::move(groups), entry.pw_dir, entry.pw_shell};
}

std::optional<gid_t> find_group(const std::string& name) {
  group entry{};
  group* found = nullptr;
  std::vector<char> members(std::size_t{1} << 20);
  ::getgrnam_r(name.c_str(), &entry, members.data(), members.size(), &found);
  return found == nullptr ? std::nullopt : std::optional{entry.gr_gid};
}

std::string group_name(gid_t id) {
  group entry{};
  group* found = nullptr;
  std::vector<char> members(std::size_t{1} << 20);
  ::getgrgid_r(id, &entry, members.data(), members.size(), &found);
  return found == nullptr ? std::to_string(id) : entry.gr_name;
}

Variables login_environment(const Account& account) {
  Variables variables{{"HOME", account.home},
                      {"LOGNAME", account.name},
                      {"PATH", "/usr/local/bin:/usr/bin:/bin"},
                      {"SHELL", account.shell},
                      {"USER", account.name}};
  for (const char* name : {"PATH", "LANG"}) {
    if (const char* value = std::getenv(name)) variables[name] = value;
  }
  return variables;
}

Variables own_environment() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

ActingAs::ActingAs(const Account& account) {
  ::setfsgid(account.gid);
  ::setfsuid(account.uid);
}

ActingAs::~ActingAs() {
  ::setfsuid(::geteuid());
  ::setfsgid(::getegid());
}

}  // namespace tutti
