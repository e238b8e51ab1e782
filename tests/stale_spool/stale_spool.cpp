// Linked in or preloaded, it makes calls on a spool's files fail with ESTALE while the file that STALE_SPOOL
// names exists. If that file has N bytes, one call in N fails.
#include <dlfcn.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <random>
#include <string_view>

namespace {

bool is_in_spool(std::string_view path) {
  return path.ends_with("/plan") || path.ends_with("/control") || path.ends_with("/bell") ||
         path.ends_with(".p0.log") || path.find("/run/") != std::string_view::npos;
}

bool is_stale(const char* path) {
  static std::minstd_rand dice;
  const char* flag = std::getenv("STALE_SPOOL");
  struct stat status{};
  if (flag == nullptr || !is_in_spool(path) || ::stat(flag, &status) != 0 || status.st_size == 0)
    return false;
  return dice() % static_cast<unsigned>(status.st_size) == 0;
}

template <class... Arguments>
int call_unless_stale(const char* function, const char* path, Arguments... arguments) {
  if (!is_stale(path))
    return reinterpret_cast<int (*)(Arguments...)>(::dlsym(RTLD_NEXT, function))(arguments...);
  errno = ESTALE;
  return -1;
}

}  // namespace

// Under other names in C++, so as not to clash with the C library's declarations.
int stale_open(const char* path, int flags, mode_t mode) __asm__("open");
int stale_openat(int folder, const char* path, int flags, mode_t mode) __asm__("openat");
int stale_access(const char* path, int mode) __asm__("access");
int stale_symlink(const char* target, const char* path) __asm__("symlink");
int stale_lstat(const char* path, struct stat* status) __asm__("lstat");

int stale_open(const char* path, int flags, mode_t mode) {
  return call_unless_stale("open", path, path, flags, mode);
}

int stale_openat(int folder, const char* path, int flags, mode_t mode) {
  return call_unless_stale("openat", path, folder, path, flags, mode);
}

int stale_access(const char* path, int mode) { return call_unless_stale("access", path, path, mode); }

int stale_symlink(const char* target, const char* path) {
  return call_unless_stale("symlink", path, target, path);
}

int stale_lstat(const char* path, struct stat* status) {
  return call_unless_stale("lstat", path, path, status);
}
