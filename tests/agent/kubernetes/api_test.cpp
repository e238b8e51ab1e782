// Watches and credentials, against a scripted API server on loopback.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>

#include "agent/backends/kubernetes/objects.hpp"
#include "agent/backends/kubernetes/settings.hpp"
#include "agent/backends/kubernetes/watch_cache.hpp"
#include "core/formats/yaml.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/stream_threads.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::agent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Gives its answers in order, and then leaves every request waiting.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::deque<std::pair<int, std::string>> answers) : answers_(std::move(answers)) {
    Descriptor listener = stream::listen_on("tcp://127.0.0.1:0");
    port_ = stream::own_address(listener.get()).port;
    threads_.serve_all(std::move(listener), std::bind_front(&ScriptedServer::serve, this));
  }

  [[nodiscard]] std::string kubeconfig(const std::string& user) const {
    replace_file(
        folder.path() / "config",
        fmt::format("current-context: c\r\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\r\n"
                    "clusters: [{{name: k, cluster: {{server: 'http://127.0.0.1:{}/'}}}}]\r\nusers: [{{name: "
                    "u, user: {}}}]\r\n",
                    port_, user),
        0600);
    return folder.path() / "config";
  }

  [[nodiscard]] std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

  ScratchFolder folder;

 private:
  void serve(stream::Stream client, const std::stop_token& stop) {
    std::string request;
    for (char letter = 0; !request.ends_with("\r\n\r\n"); request += letter) client.read_all({&letter, 1});
    std::unique_lock lock(mutex_);
    if (answers_.empty()) {
      lock.unlock();
      stream::pause_for(Seconds{60}, stop);
      return;
    }
    requests_.push_back(request);
    client.write(fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n\r\n{}", answers_.front().first,
                             answers_.front().second));
    answers_.pop_front();
  }

  std::mutex mutex_;
  std::deque<std::pair<int, std::string>> answers_;
  std::vector<std::string> requests_;
  int port_ = 0;
  stream::StreamThreads threads_{8};
};

std::string page(const std::string& name, const std::string& metadata) {
  return fmt::format(R"({{"items": [{{"metadata": {{"name": "{}"}}}}], "metadata": {{{}}}}})", name,
                     metadata);
}

std::string event(const std::string& type, const std::string& name, int version) {
  return fmt::format(
      R"({{"type": "{}", "object": {{"metadata": {{"name": "{}", "resourceVersion": "{}"}}}}}})"
      "\n",
      type, name, version);
}

std::vector<std::string> names_once_there_is(const std::string& name, const WatchCache<KubeNode>& cache) {
  cache.await('/' + name, {}, [](const KubeNode* node) { return node != nullptr; });
  std::vector<std::string> names;
  for (const auto& node : cache.read({})) names.push_back(node->name);
  return names;
}

TEST(WatchCache, ListsEveryPageAndResumesItsWatchFromTheLastBookmark) {
  ScriptedServer server({{200, page("a", R"("continue": "x/y")")},
                         {200, page("b", R"("resourceVersion": "5")")},
                         {200, event("DELETED", "a", 6) + event("BOOKMARK", "", 9)},
                         {200, event("ADDED", "c", 10)}});
  ApiClient api(server.kubeconfig("{token: secret}"), Seconds{30});
  EXPECT_THAT(names_once_there_is("c", {api, "/api/v1/nodes"}), ElementsAre("b", "c"));
  EXPECT_THAT(server.requests(),
              ElementsAre(HasSubstr("Bearer secret"), HasSubstr("continue=x%2Fy"),
                          HasSubstr("resourceVersion=5 "), HasSubstr("resourceVersion=9 ")));
}

TEST(WatchCache, ListsAgainWhenAPageOrItsVersionHasExpired) {
  ScriptedServer server({{200, page("a", R"("continue": "x")")},
                         {410, "{}"},
                         {200, page("b", R"("resourceVersion": "5")")},
                         {200, R"({"type": "ERROR", "object": {"code": 410}})"
                               "\n"},
                         {200, page("c", R"("resourceVersion": "80")")}});
  ApiClient api(server.kubeconfig("{}"), Seconds{30});
  EXPECT_THAT(names_once_there_is("c", {api, "/api/v1/nodes"}), ElementsAre("c"));
}

TEST(WatchCache, SaysWhyItCannotList) {
  ScriptedServer server({{403, R"({"message": "nodes is forbidden"})"}});
  ApiClient api(server.kubeconfig("{}"), Seconds{30});
  const WatchCache<KubeNode> cache(api, "/api/v1/nodes");
  EXPECT_THAT([&] { (void)cache.read({}); },
              testing::ThrowsMessage<SiteError>(HasSubstr("nodes is forbidden")));
}

TEST(ApiClient, AsksAPluginForANewTokenOnlyOnceTheOldOneIsRefused) {
  ScriptedServer server({{200, "{}"}, {401, "{}"}, {200, "{}"}});
  create_file(server.folder.path() / "plugin",
              R"sh(#!/bin/sh
echo >>"$0.runs"; echo "{\"status\": {\"token\": \"$KIND-$(wc -l <"$0.runs")\"}}")sh",
              0700);
  ApiClient api(
      server.kubeconfig("{exec: {apiVersion: v1, command: ./plugin, env: [{name: KIND, value: cloud}]}}"),
      Seconds{30});
  api.call("GET", "/version", {});
  EXPECT_THROW(api.call("GET", "/version", {}), ApiError);
  api.call("GET", "/version", {});
  EXPECT_THAT(server.requests(),
              ElementsAre(HasSubstr("cloud-1"), HasSubstr("cloud-1"), HasSubstr("cloud-2")));
}

TEST(PodTemplate, IsReadAsKubectlReadsIt) {
  const ScratchFolder folder;
  const auto read = [&](const std::string& pod) {
    replace_file(folder.path() / "pod.yaml", pod, 0600);
    BackendConfig config;
    config.node_listen = "tcp://127.0.0.1:0";
    read_kubernetes_settings(
        load_yaml("kubernetes: {pod-template: pod.yaml}", (folder.path() / "agent.toml").string()), config);
    return std::any_cast<KubernetesSettings>(config.own_settings).pod_template.at("spec");
  };
  EXPECT_EQ(read("spec: {a: 0400, b: Yes, c: '0400', d: [0, off, 1Gi, 12], e: {}}"),
            Json::parse(R"({"a": 256, "b": true, "c": "0400", "d": [0, false, "1Gi", 12], "e": {}})"));
  EXPECT_THROW(read("spec: {template: {spec: {}}}"), InputError);
  EXPECT_THROW(read("spec: {nodeSelector: {team:\u00a0ocean}}"), InputError);
}

TEST(Kubeconfig, TakesKeysInBase64AndNamesTheLineOfAnError) {
  const ScriptedServer server({});
  EXPECT_EQ(read_api_endpoint(server.kubeconfig("{client-key-data: 'a2V5 IQ=='}")).credentials.key, "key!");
  EXPECT_THAT(test::input_error_of([&] { read_api_endpoint(server.kubeconfig("{tokenFile: absent}")); }),
              HasSubstr("config:4"));
}

}  // namespace
}  // namespace tutti::agent
