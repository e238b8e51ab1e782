#include "broker/streams/stream_server.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>
#include <variant>

#include "core/model/variant.hpp"
#include "core/net/broker_stream.hpp"
#include "core/net/log.hpp"
#include "core/stream/tls.hpp"

namespace tutti::broker {
namespace {

using stream::Refused;

constexpr std::size_t most_streams = 2048;
constexpr std::ptrdiff_t most_streams_a_user = 512;
constexpr Seconds time_for_handshake{10};
constexpr const char* store_version = "v1";
constexpr const char* spool_name = "tutti-spool";

const files::OnProgress unobserved = [](std::int64_t, std::int64_t) {};

}  // namespace

template <class Question>
auto StreamServer::ask_engine(Question question, const std::stop_token& stop) {
  using Answer = std::variant<std::invoke_result_t<Question, StreamAccess&>, client::Refusal>;
  const auto promise = std::make_shared<std::promise<Answer>>();
  auto answer = promise->get_future();
  post_([promise, question = std::move(question)](StreamAccess& access) {
    try {
      promise->set_value(question(access));
    } catch (const Refused& refused) {
      promise->set_value(refused.message());
    }
  });
  while (answer.wait_for(Millis{100}) != std::future_status::ready) {
    if (stopping_.stop_requested() || stop.stop_requested())
      throw stream::LinkError("the broker is stopping");
  }
  Answer given = answer.get();
  if (const auto* refusal = std::get_if<client::Refusal>(&given)) throw Refused(*refusal);
  return std::get<0>(std::move(given));
}

// One stream, from its handshake to its end.
class StreamServer::Session {
 public:
  Session(StreamServer& server, Descriptor connection, const std::stop_token& stop)
      : server_(server),
        on_stop_(stop, [this] { cut_.request_stop(); }),
        stream_(std::move(connection), cut_.get_token()) {}
  Session(const Session&) = delete;
  ~Session() {
    const std::scoped_lock lock(server_.mutex_);
    if (entry_) server_.open_.erase(*entry_);
  }

  // The key is given if the stream comes from this process, and so needs no handshake.
  void run(const std::optional<std::string>& key) {
    key ? void(key_ = *key) : shake_hands();
    stream::refuse_on_failure(stream_, [this] {
      const auto opening = stream::receive_as<stream::Opening>(stream_);
      admit(opening);
      std::visit([this](const auto& request) { this->serve(request); }, opening.request);
    });
  }

 private:
  void shake_hands() {
    stream_.set_timeout(time_for_handshake);
    stream_.secure(stream::Tls::as_server([this](const std::string& identity) {
      const std::scoped_lock lock(server_.mutex_);
      key_ = identity;
      return server_.members_.find(key_) != nullptr ? net::stream_key(server_.keys_, key_) : std::nullopt;
    }));
    stream_.set_timeout(stream::usual_timeout);
  }

  void admit(const stream::Opening& opening) {
    const std::scoped_lock lock(server_.mutex_);
    const Member* member = server_.members_.find(key_);
    if (member == nullptr) throw Refused("your key has been revoked");
    const auto& request = opening.request;
    const bool is_for_users = holds_one_of<stream::ShowFiles, stream::Upload, stream::Fetch>(request);
    const bool is_user = member->role == client::Role::user;
    if (is_user == opening.from.has_value() ||
        (is_user != is_for_users && !std::holds_alternative<stream::ToPart>(request)))
      throw Refused(fmt::format("a {} cannot ask for that", to_word(member->role)));
    caller_ = {member->name, member->administrator, opening.from};
    const std::string& user = is_user ? member->name : opening.from->user;
    if (!std::holds_alternative<stream::Answer>(request) &&
        std::ranges::count(server_.open_, user, &OpenStream::user) >= most_streams_a_user)
      throw Refused(fmt::format("one user has at most {} streams at a time", most_streams_a_user),
                    client::RefusalKind::busy);
    entry_ = server_.open_.insert(server_.open_.end(), {key_, user, cut_});
  }

  void serve(const stream::ShowFiles& request) {
    stream::send(stream_, server_.files_of(caller_.member).show(request, server_.limits_of(caller_.member)));
  }

  void serve(const stream::Upload& /*request*/) {
    server_.files_of(caller_.member).receive(stream_, server_.limits_of(caller_.member));
    stream::send(stream_, stream::Ready{});
  }

  void serve(const stream::Fetch& request) {
    const auto [files, trees] = server_.outputs_for(caller_, request, cut_.get_token());
    send_trees(files, {trees});
  }

  void serve(const stream::GetInputs& /*request*/) {
    const PartFiles wanted = files_of_part(peer::TransferStep::stage_in);
    const UserFiles& files = server_.files_of(caller_.part->user);
    stream::Trees trees{.kept = files.kept_for(*caller_.part)};
    for (const Input& input : wanted.inputs) {
      if (input.source == Input::Source::upload) trees.trees.push_back({input.label(), input.digest});
      if (input.source == Input::Source::job) add_outputs(files, input, trees);
    }
    send_trees(files, trees);
  }

  void add_outputs(const UserFiles& files, const Input& input, stream::Trees& trees) {
    const auto add = [&](JobId job, const std::filesystem::path& folder) {
      const std::string name = Input{.source = Input::Source::job, .from = input.from, .job = job}.label();
      const auto outputs = files.outputs_of(job, input.from);
      if (outputs.empty()) throw Refused(name + " are not on the broker");
      for (const stream::NamedTree& tree : outputs)
        trees.trees.push_back({name, tree.digest, folder.empty() ? folder : folder / tree.name});
    };
    if (!input.whole_array) return add(input.job, input.path);
    for (const auto& [job, index] :
         server_.ask_engine([input](const StreamAccess& access) { return access.sources_of(input); }))
      add(job, std::filesystem::path(input.path) / fmt::format("{}", index));
  }

  void serve(const stream::PutOutputs& request) {
    files_of_part(peer::TransferStep::stage_out);
    UserFiles& files = server_.files_of(caller_.part->user);
    files.receive(stream_, server_.limits_of(caller_.part->user));
    files.record(*caller_.part, request);
    stream::send(stream_, stream::Ready{});
  }

  void serve(const stream::ToPart& request) {
    const PartRoute route = server_.ask_engine(
        [caller = caller_, request](StreamAccess& access) { return access.route(caller, request); });
    if (const auto direct =
            route.direct ? server_.calls_.direct_route(route.part, cut_.get_token()) : std::nullopt)
      return stream::send(stream_, *direct);
    if (!route.relayed)
      throw Refused(fmt::format("part {} cannot listen at its cluster's `address`, and there is no relay",
                                request.part));
    stream::Stream part = server_.calls_.call(route.part, request, cut_.get_token());
    const std::stop_callback on_cut(cut_.get_token(), [&] { part.abort(); });
    stream::join_streams(stream_, part);
  }

  void serve(const stream::Listen& request) {
    server_.ask_engine([caller = caller_](const StreamAccess& access) {
      access.require_running(caller);
      return std::monostate{};
    });
    stream::send(stream_, stream::Ready{});
    server_.calls_.listen(*caller_.part, request, stream_);
  }

  void serve(const stream::Answer& request) {
    server_.calls_.answer(*caller_.part, request.call, std::move(stream_));
  }

  static void serve(const stream::ToAgent& /*request*/) { throw Refused("only an agent answers that"); }

  PartFiles files_of_part(peer::TransferStep step) {
    return server_.ask_engine(
        [caller = caller_, step](const StreamAccess& access) { return access.files_of(caller, step); });
  }

  void send_trees(const UserFiles& files, const stream::Trees& trees) {
    files::Outgoing outgoing;
    const auto add = [&](const std::string& name, const std::string& digest) {
      try {
        files.objects().add_tree_to(outgoing, digest);
      } catch (const Refused& refused) {
        throw Refused(fmt::format("{}: {}", name, refused.what()));
      }
    };
    for (const stream::NamedTree& tree : trees.trees) add(tree.name, tree.digest);
    if (!trees.kept.empty()) add("what the last attempt kept", trees.kept);
    stream::send(stream_, trees);
    try {
      outgoing.send(stream_, unobserved);
    } catch (const files::DamagedObject& damage) {
      log_warning(damage.what());
      throw;
    }
  }

  StreamServer& server_;
  std::stop_source cut_;
  std::stop_callback<std::function<void()>> on_stop_;
  stream::Stream stream_;
  std::string key_;
  StreamCaller caller_;
  std::optional<std::list<OpenStream>::iterator> entry_;
};

StreamServer::StreamServer(net::KeyPair keys, Members members, FileSettings files, PostToEngine post)
    : keys_(std::move(keys)),
      post_(std::move(post)),
      members_(std::move(members)),
      settings_(std::move(files)),
      threads_(most_streams) {
  std::error_code absent;
  std::filesystem::remove_all(settings_.folder / spool_name, absent);
  threads_.run([this](const std::stop_token& stop) { remove_expired_files(stop); });
}

bool StreamServer::serve(Descriptor connection, std::optional<std::string> key) {
  return threads_.run([this, socket = std::make_shared<Descriptor>(std::move(connection)),
                       key = std::move(key)](const std::stop_token& stop) {
    Session(*this, std::move(*socket), stop).run(key);
  });
}

stream::Stream StreamServer::open_for(const std::string& key, stream::Request request,
                                      const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot open a stream");
  stream::Stream opened(Descriptor{ends[0]}, stop);
  if (!serve(Descriptor{ends[1]}, key))
    throw Refused("the broker has too many streams", client::RefusalKind::busy);
  stream::send(opened, stream::Opening{.request = std::move(request)});
  return opened;
}

StreamServer::Outputs StreamServer::outputs_for(const StreamCaller& caller, const stream::Fetch& request,
                                                const std::stop_token& stop) {
  const auto owner = [caller, job = request.job](const StreamAccess& access) {
    return access.owner_of_outputs(caller, job);
  };
  const UserFiles& files = files_of(ask_engine(owner, stop));
  return {files, files.outputs_of(request.job, request.part)};
}

std::filesystem::path StreamServer::spool() {
  const std::scoped_lock lock(mutex_);
  std::filesystem::create_directories(settings_.folder / spool_name);
  return settings_.folder / spool_name;
}

void StreamServer::reload(Members members, FileSettings files) {
  const std::scoped_lock lock(mutex_);
  members_ = std::move(members);
  settings_ = std::move(files);
  for (OpenStream& open : open_) {
    if (members_.find(open.key) == nullptr) open.cut.request_stop();
  }
}

UserFiles& StreamServer::files_of(const std::string& user) {
  const std::scoped_lock lock(mutex_);
  const auto needed = [this, user] {
    return ask_engine([user](const StreamAccess& access) { return access.needed_by(user); });
  };
  const std::filesystem::path store = settings_.folder / store_version;
  if (std::filesystem::create_directories(store))
    std::filesystem::permissions(store, std::filesystem::perms::owner_all);
  return files_.try_emplace(user, store / user, needed).first->second;
}

FileLimits StreamServer::limits_of(const std::string& user) {
  const std::scoped_lock lock(mutex_);
  FileLimits limits = settings_.limits;
  if (const auto own = settings_.quotas.find(user); own != settings_.quotas.end()) limits.quota = own->second;
  return limits;
}

void StreamServer::remove_expired_files(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { stopping_.request_stop(); });
  const auto settings = [this] {
    const std::scoped_lock lock(mutex_);
    return settings_;
  };
  while (stream::pause_for(
      std::clamp<Seconds>(settings().limits.retention / 4, Seconds{1}, std::chrono::hours{1}), stop)) {
    std::error_code none;
    for (const auto& folder : std::filesystem::directory_iterator(settings().folder / store_version, none)) {
      try {
        const std::string user = folder.path().filename();
        files_of(user).remove_expired(limits_of(user));
      } catch (const std::runtime_error& error) {
        if (!stop.stop_requested()) log_warning(fmt::format("cannot remove expired files: {}", error.what()));
      }
    }
  }
}

}  // namespace tutti::broker
