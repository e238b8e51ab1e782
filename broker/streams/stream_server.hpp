// Serves the streams that come to the broker: files in both directions, and calls to running parts. Each
// stream has a thread of its own, and asks the engine's thread only whether it is allowed.
#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "broker/streams/part_calls.hpp"
#include "broker/streams/user_files.hpp"
#include "core/members/members.hpp"
#include "core/net/keys.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::broker {

struct FileSettings {
  std::filesystem::path folder;
  FileLimits limits;
  std::map<std::string, std::int64_t> quotas;  // of the users who have one of their own
};

class StreamServer {
 public:
  // Has the engine's thread call the function soon, unless the broker is stopping.
  using PostToEngine = std::function<void(std::function<void(StreamAccess&)>)>;

  StreamServer(net::KeyPair keys, Members members, FileSettings files, PostToEngine post);

  // Any thread may call these. The streams of a member whose key has gone are cut.
  void serve(Descriptor connection) { serve(std::move(connection), std::nullopt); }
  void reload(Members members, FileSettings files);

  // The rest is for the HTTP API, which acts for a user from within this process. Any thread may call it.

  // A stream as the user with that key would have it, once they have sent the request.
  stream::Stream open_for(const std::string& key, stream::Request request, const std::stop_token& stop);

  struct Outputs {
    const UserFiles& files;
    std::vector<stream::NamedTree> trees;
  };
  // Throws Refused unless they are for the caller to read.
  Outputs outputs_for(const StreamCaller& caller, const stream::Fetch& request, const std::stop_token& stop);

  FileLimits limits_of(const std::string& user);
  // Where uploads wait until they are whole. It is emptied at each start.
  std::filesystem::path spool();

 private:
  class Session;

  struct OpenStream {
    std::string key;
    std::string user;  // whose share it counts towards
    std::stop_source cut;
  };

  bool serve(Descriptor connection, std::optional<std::string> key);
  UserFiles& files_of(const std::string& user);
  void remove_expired_files(const std::stop_token& stop);

  // Returns what the function returns on the engine's thread, or throws what it throws.
  template <class Question>
  auto ask_engine(Question question, const std::stop_token& stop = {});

  net::KeyPair keys_;
  PostToEngine post_;
  PartCalls calls_;
  std::mutex mutex_;  // guards the next four
  Members members_;
  FileSettings settings_;
  std::map<std::string, UserFiles> files_;
  std::list<OpenStream> open_;
  std::stop_source stopping_;
  stream::StreamThreads threads_;
};

}  // namespace tutti::broker
