#include "core/process/process_table.hpp"

#include <fcntl.h>

#include <fmt/core.h>
#include <sys/utsname.h>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "core/model/text.hpp"
#include "core/process/files.hpp"

namespace tutti {
namespace {

// Returns an empty string if the process has gone.
std::string read_proc(const std::string& name) {
  const Descriptor file(::open(("/proc/" + name).c_str(), O_RDONLY | O_CLOEXEC));
  return read_up_to(file.get(), 4096);
}

// Returns what follows the last `mark`. The last is the safe one, because the text starts with the process's
// name, which the process can set to anything.
std::istringstream text_after(const std::string& text, std::string_view mark) {
  const std::size_t at = text.rfind(mark);
  return std::istringstream(at == std::string::npos ? "" : text.substr(at + mark.size()));
}

}  // namespace

std::vector<ProcessEntry> list_processes() {
  std::vector<ProcessEntry> table;
  for (const auto& folder : std::filesystem::directory_iterator("/proc")) {
    const std::string name = folder.path().filename();
    const auto pid = parse_digits(name);
    if (!pid) continue;
    ProcessEntry entry{static_cast<pid_t>(*pid)};
    char state = 0;
    pid_t group = 0;
    const std::string line = read_proc(name + "/stat");
    auto status = text_after(line, ")");
    if (!(status >> state >> entry.parent >> group >> entry.session)) continue;
    const std::size_t name_start = line.find('(') + 1;
    entry.name = line.substr(name_start, line.rfind(')') - name_start);
    // A process whose first thread has ended shows as a zombie too, but has more than one task.
    std::error_code gone;
    if (state != 'Z' || std::filesystem::hard_link_count(folder.path() / "task", gone) > 3) {
      table.push_back(entry);
    }
  }
  return table;
}

std::vector<pid_t> descendants_of(std::span<const pid_t> roots, std::span<const ProcessEntry> table) {
  std::multimap<pid_t, pid_t> children;
  for (const ProcessEntry& entry : table) children.emplace(entry.parent, entry.pid);
  std::vector<pid_t> found(roots.begin(), roots.end());
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (auto child = children.extract(found[next])) found.push_back(child.mapped());
  }
  return {found.begin() + std::ssize(roots), found.end()};
}

std::optional<uid_t> user_of(pid_t pid) {
  uid_t user = 0;
  if (text_after(read_proc(std::to_string(pid) + "/status"), "\nUid:") >> user) return user;
  return {};
}

bool handles_signal(pid_t pid, int signal) {
  const std::string status = read_proc(std::to_string(pid) + "/status");
  const auto holds = [&status](std::string_view mask_name, int member) {
    std::uint64_t mask = 0;
    text_after(status, mask_name) >> std::hex >> mask;
    return (mask >> (member - 1) & 1) != 0;
  };
  // A process that blocks even SIGILL has blocked every signal for a fork, and is not waiting for this one.
  return holds("\nSigCgt:", signal) || (holds("\nSigBlk:", signal) && !holds("\nSigBlk:", SIGILL));
}

std::string pipe_of(pid_t pid, int descriptor) {
  std::error_code gone;
  const std::string target = std::filesystem::read_symlink(
      "/proc/" + std::to_string(pid) + "/fd/" + std::to_string(descriptor), gone);
  return target.starts_with("pipe:") ? target : "";
}

std::string host_name() {
  utsname host{};
  ::uname(&host);
  return host.nodename;
}

std::optional<std::string> variable_of(pid_t pid, std::string_view name) {
  std::ifstream variables(fmt::format("/proc/{}/environ", pid));
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable.starts_with(name) && variable[name.size()] == '=') return variable.substr(name.size() + 1);
  }
  return std::nullopt;
}

bool has_socket(pid_t pid, std::uint64_t inode) {
  const std::filesystem::path wanted = fmt::format("socket:[{}]", inode);
  std::error_code gone;
  for (std::filesystem::directory_iterator next(fmt::format("/proc/{}/fd", pid), gone), end;
       !gone && next != end; next.increment(gone)) {
    if (std::error_code closed; std::filesystem::read_symlink(*next, closed) == wanted) return true;
  }
  return false;
}

std::string boot_id() { return std::string(trimmed(read_proc("sys/kernel/random/boot_id"))); }

}  // namespace tutti
