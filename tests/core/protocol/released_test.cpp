// Released peers must go on understanding each other. So a field, tag or word may be added, but none that is
// in released_wire.txt may be renamed, removed or given another type.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "core/files/tree.hpp"
#include "core/protocol/codec.hpp"
#include "core/protocol/wire.hpp"

namespace tutti {
namespace {

// Lists the fields, tags or words of every structure, variant and worded enum in a message, under the path
// that leads to it, such as "agent.messages.held".
class Schema {
 public:
  template <class T>
  std::string describe(const std::string& path) {
    using codec::is_a;
    if constexpr (codec::Structure<T>) {
      if (!entered_.insert(&codec::names_of<T>).second) return "recursive";
      describe_fields(path, codec::names_of<T>, static_cast<decltype(std::declval<T&>().fields())*>(nullptr));
      entered_.erase(&codec::names_of<T>);
      return "map";
    } else if constexpr (is_a<T, std::variant>) {
      describe_alternatives(path, static_cast<T*>(nullptr));
      return "tagged";
    } else if constexpr (Worded<T>) {
      for (const std::string_view word : words(T{})) members[path].emplace(word);
      return "word";
    } else if constexpr (is_a<T, OpenEnum>) {
      return describe<typename decltype(T{}.known())::value_type>(path);
    } else if constexpr (is_a<T, std::chrono::time_point>) {
      return "epoch-" + describe<typename T::duration>(path);
    } else if constexpr (is_a<T, std::chrono::duration>) {
      return T::period::den == 1 ? "s" : T::period::den == 1000 ? "ms" : "us";
    } else if constexpr (is_a<T, std::optional>) {
      return describe<typename T::value_type>(path) + '?';
    } else if constexpr (is_a<T, std::vector>) {
      return '[' + describe<typename T::value_type>(path) + ']';
    } else if constexpr (codec::Mapping<T>) {
      return '{' + describe<typename T::mapped_type>(path) + '}';
    } else if constexpr (std::is_same_v<T, std::string>) {
      return "text";
    } else {
      return std::is_same_v<T, bool> ? "bool" : std::is_floating_point_v<T> ? "real" : "int";
    }
  }

  std::map<std::string, std::set<std::string>> members;

 private:
  template <class T>
  void add(const std::string& path, std::string_view name) {
    const std::string type = describe<T>(path + '.' + std::string(name));
    members[path].insert(std::string(name) + ':' + type);
    // An OpenEnum takes any word, so it may stand where plain text was released.
    if constexpr (codec::is_a<T, OpenEnum>) members[path].insert(std::string(name) + ":text");
  }

  template <class... Fields>
  void describe_fields(const std::string& path, codec::Names names, std::tuple<Fields&...>* /*fields*/) {
    [[maybe_unused]] auto name = names.begin();
    (add<Fields>(path, *name++), ...);
  }

  template <class... Alternatives>
  void describe_alternatives(const std::string& path, std::variant<Alternatives...>* /*variant*/) {
    (add<Alternatives>(path, Alternatives::tag), ...);
  }

  std::set<const void*> entered_;
};

TEST(Wire, KeepsEverythingThatWasReleased) {
  Schema schema;
  schema.describe<client::Request>("request");
  schema.describe<client::Reply>("reply");
  schema.describe<peer::AgentFrame>("agent");
  schema.describe<peer::BrokerFrame>("broker");
  schema.describe<stream::Message>("stream");
  schema.describe<files::Tree>("tree");
  schema.describe<files::Listing>("listing");

  // To release what has been added, run this test with TUTTI_RELEASE_WIRE=1.
  if (std::getenv("TUTTI_RELEASE_WIRE") != nullptr) {
    std::ofstream file(RELEASED_WIRE);
    for (const auto& [path, members] : schema.members) {
      file << path;
      for (const std::string& member : members) file << ' ' << member;
      file << '\n';
    }
  }

  std::ifstream released(RELEASED_WIRE);
  ASSERT_TRUE(released);
  for (std::string line, path; std::getline(released, line);) {
    std::istringstream words(line);
    words >> path;
    for (std::string member; words >> member;)
      EXPECT_TRUE(schema.members[path].contains(member)) << path << " has lost " << member;
  }
}

}  // namespace
}  // namespace tutti
