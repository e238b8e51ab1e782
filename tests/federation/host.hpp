// Simulates hosts as namespaces that vanish with the test, and links between them. Nothing forwards packets,
// so a host reaches only those that it has a link to.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "core/model/time.hpp"
#include "core/process/files.hpp"

namespace tutti::test {

class Host {
 public:
  // Why hosts cannot be simulated here. Nothing if they can.
  static std::optional<std::string> skip_reason();

  // With a folder, the host has an empty disk of its own there. Without one, it shares the disks of the host
  // on which it is made.
  explicit Host(const std::filesystem::path& own_disk = {});

  // While the result exists, this thread and the processes that it starts are on this host.
  class Visit {
   public:
    explicit Visit(const Host& host);
    Visit(const Visit&) = delete;
    ~Visit();

   private:
    Descriptor network_;
    Descriptor mounts_;
  };
  [[nodiscard]] Visit visit() const { return Visit(*this); }

  // Runs commands of `ip`, one a line.
  void configure(const std::string& commands) const;
  // The host gets the interface `name`, and the other one "to-NAME".
  void connect(const std::string& name, const Host& other) const;

 private:
  Descriptor network_;
  Descriptor mounts_;
};

// A link that holds every packet up, since not every kernel has netem. The two hosts get these addresses.
class SlowLink {
 public:
  SlowLink(const Host& first, const std::string& first_address, const Host& second,
           const std::string& second_address, Millis each_way);

 private:
  Descriptor first_;
  Descriptor second_;
  std::jthread there_;
  std::jthread back_;
};

}  // namespace tutti::test
