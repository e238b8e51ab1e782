// A name service module that knows one account, as SSSD's or LDAP's would know a centre's users. Only a
// program that uses the host's own C library can load it.
#include <nss.h>
#include <pwd.h>

#include <cstring>

namespace {

constexpr uid_t id = 4242;
constexpr const char* name = "scientist";

nss_status answer(bool is_known, passwd* entry) {
  if (!is_known) return NSS_STATUS_NOTFOUND;
  const auto text = [](const char* value) { return const_cast<char*>(value); };
  *entry = {text(name), text("x"), id, id, text(""), text("/home/scientist"), text("/bin/sh")};
  return NSS_STATUS_SUCCESS;
}

}  // namespace

// The C library looks these names up.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" nss_status _nss_directory_getpwnam_r(const char* wanted, passwd* entry, char*, std::size_t, int*) {
  return answer(std::strcmp(wanted, name) == 0, entry);
}

extern "C" nss_status _nss_directory_getpwuid_r(uid_t wanted, passwd* entry, char*, std::size_t, int*) {
  return answer(wanted == id, entry);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
