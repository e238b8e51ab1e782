// What the agent keeps of Kubernetes' objects. Each is made from the object's JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/backends/batch/json.hpp"
#include "core/model/launch.hpp"
#include "core/model/task_request.hpp"

namespace tutti::agent {

// The labels and annotations of what the agent makes.
inline constexpr const char* agent_label = "tutti/agent";  // its tag
inline constexpr const char* part_label = "tutti/part";
inline constexpr const char* role_label = "tutti/role";  // "part", or "pull" for what only pulls the images
inline constexpr const char* account_annotation = "tutti/account";  // set last, once the Job has its Secret

// Reads "500m", "2Gi" or "1e3", and multiplies it by `scale`. Rounds up. Nothing if it is no quantity.
std::optional<std::int64_t> read_quantity(std::string_view text, double scale = 1);

// In the objects' Amounts, CPU is in thousandths, and memory in bytes.
inline constexpr std::int64_t milli = 1000;

struct KubeObject {
  explicit KubeObject(const Json& json);

  [[nodiscard]] std::string key() const { return in_namespace + '/' + name; }

  std::string in_namespace;
  std::string name;
};

struct KubeNode : KubeObject {
  explicit KubeNode(const Json& json);

  struct Taint {
    std::string key;
    std::string value;
    std::string effect;
  };

  Variables labels;
  std::vector<Taint> taints;  // those that keep pods off, but not for the node's condition
  Amounts allocatable;
  bool is_ready = false;
  std::optional<std::string> down;  // why it takes no pods, if so
};

// Any pod that has not ended.
struct KubePod : KubeObject {
  explicit KubePod(const Json& json);

  std::string node;  // empty until it is scheduled
  Amounts requests;
  std::int64_t priority = 0;
  bool is_nodes_own = false;  // a DaemonSet's or a static pod
  std::string agent;          // its label of that name
  Seconds grace{0};
  Time deadline = never;
  Time deleted = never;  // by when it is to be gone
};

// A pod that has the agent's tag.
struct OwnPod : KubePod {
  explicit OwnPod(const Json& json);

  std::string part;
  bool only_pulls = false;
  Time started = never;     // when its node took it up
  bool is_pulling = false;  // the part's own image
  std::optional<Time> running_since;
  bool has_ended = false;
  // The site's own words for why it waits, or for why it has been ended.
  std::string reason;
  std::string message;
};

struct KubeJob : KubeObject {
  explicit KubeJob(const Json& json);

  std::string uid;
  std::string part;
  std::string account;
  std::int64_t pods = 1;
  bool is_suspended = false;
  std::optional<Time> started;
  std::optional<Seconds> active_deadline;
  std::optional<std::string> end;  // why it has ended, once it is ending
};

struct KubeQuota : KubeObject {
  explicit KubeQuota(const Json& json);

  // Whether it counts the agent's pods, which have that priority class, and perhaps deadlines of their own.
  [[nodiscard]] bool applies(const std::string& priority_class, bool have_deadlines) const;

  Amounts hard;  // by the quota's own names, such as "requests.cpu"
  struct Scope {
    std::string name;
    std::string relation;
    std::vector<std::string> values;
  };
  std::vector<Scope> scopes;
};

}  // namespace tutti::agent
