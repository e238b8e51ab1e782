// What is said on a stream. It begins with an Opening, and any answer may be a Refusal instead. See
// docs/protocol.md.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "core/model/part_files.hpp"
#include "core/protocol/client.hpp"

namespace tutti::stream {

inline constexpr int version = 1;
inline constexpr std::size_t largest_message = std::size_t{32} << 20;

// The other side has refused, or this side is about to. Only a refusal that is `busy` is worth another try.
class Refused : public std::runtime_error {
 public:
  explicit Refused(const std::string& text, client::RefusalKind kind = client::RefusalKind::refused)
      : Refused(client::Refusal{kind, text}) {}
  explicit Refused(const client::Refusal& refusal) : std::runtime_error(refusal.text), refusal_(refusal) {}

  [[nodiscard]] bool is_busy() const { return refusal_.kind == client::RefusalKind::busy; }
  [[nodiscard]] const client::Refusal& message() const { return refusal_; }

 private:
  client::Refusal refusal_;
};

// Requests of a user. The comment beside each says what follows it.

struct ShowFiles {            // FilesInUse
  std::vector<JobId> remove;  // the outputs of these jobs first
  bool prune = false;         // and every file that is no output, and that no unfinished job needs

  TUTTI_TAG("show-files")
  TUTTI_FIELDS(remove, prune)
};

struct Upload {  // the user sends objects
  TUTTI_TAG("upload")
  TUTTI_FIELDS()
};

struct Fetch {  // Trees, and then the broker sends objects
  JobId job{};
  std::string part;  // empty for all

  TUTTI_TAG("fetch")
  TUTTI_FIELDS(job, part)
};

struct TerminalSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;

  TUTTI_TAG("terminal-size")
  TUTTI_FIELDS(rows, columns)
};

struct Exec {  // Ready, and then a command's messages
  std::vector<std::string> command;
  std::optional<TerminalSize> terminal;
  std::string terminal_type;  // for TERM

  TUTTI_TAG("exec")
  TUTTI_FIELDS(command, terminal, terminal_type)
};

struct FeedInput {  // Consumed, and then a command's messages, for the standard input of the part's own
                    // command
  TUTTI_TAG("feed-input")
  TUTTI_FIELDS()
};

struct Forward {  // Ready, and then the bytes of a connection to that port on the part's first node
  int port = 0;   // or 0 for only the Ready, which shows that the part can be reached

  TUTTI_TAG("forward")
  TUTTI_FIELDS(port)
};

struct Connect {  // as Forward, for a port that the part `serves`; or a DirectRoute
  std::string service;
  bool must_relay = false;

  TUTTI_TAG("connect")
  TUTTI_FIELDS(service, must_relay)
};

// A request that a running part's shepherd answers. Only another part may Connect, and it may do nothing
// else.
struct ToPart {
  JobId job{};
  std::string part;
  std::variant<Exec, FeedInput, Forward, Connect> request;

  TUTTI_TAG("to-part")
  TUTTI_FIELDS(job, part, request)
};

// Requests of a part.

struct GetInputs {  // Trees, and then the broker sends objects
  TUTTI_TAG("get-inputs")
  TUTTI_FIELDS()
};

struct PutOutputs {     // the site sends objects, and then Ready says that they are safe
  std::string outputs;  // the digests of two trees, either of which may be empty
  std::string kept;

  TUTTI_TAG("put-outputs")
  TUTTI_FIELDS(outputs, kept)
};

// Where a shepherd takes connections for its services that come straight from other nodes.
struct DirectRoute {
  std::string url;
  std::string key;

  TUTTI_TAG("direct-route")
  TUTTI_FIELDS(url, key)
};

struct Listen {  // a Call for each ToPart, since the broker cannot dial a shepherd
  std::optional<DirectRoute> direct;

  TUTTI_TAG("listen")
  TUTTI_FIELDS(direct)
};

struct Answer {  // the broker joins this stream to the caller's
  std::uint64_t call = 0;

  TUTTI_TAG("answer")
  TUTTI_FIELDS(call)
};

// A request that the agent answers itself, from one node of a part with which it shares no file system.
struct ToAgent {
  enum class Purpose { attend, get_inputs, put_outputs };

  Purpose purpose = Purpose::attend;
  std::string part;  // as the agent labels it
  std::int64_t node = 0;
  std::int64_t nodes = 1;
  std::string shepherd;  // tells apart two that were started for one node

  TUTTI_TAG("to-agent")
  TUTTI_FIELDS(purpose, part, node, nodes, shepherd)
};
constexpr auto words(ToAgent::Purpose) { return word_list("attend", "get-inputs", "put-outputs"); }

using Request =
    std::variant<ShowFiles, Upload, Fetch, ToPart, GetInputs, PutOutputs, Listen, Answer, ToAgent>;

struct Opening {
  int version = stream::version;
  Request request;
  std::optional<PartRun> from;  // an agent fills this in, from the key that the part has shown it

  TUTTI_TAG("opening")
  TUTTI_FIELDS(version, request, from)
};

// Answers.

struct Ready {
  TUTTI_TAG("ready")
  TUTTI_FIELDS()
};

struct Call {
  std::uint64_t id = 0;
  ToPart wanted;

  TUTTI_TAG("call")
  TUTTI_FIELDS(id, wanted)
};

struct StoredOutputs {
  JobId job{};
  std::int64_t bytes = 0;
  Time expires{};

  TUTTI_FIELDS(job, bytes, expires)
};

struct FilesInUse {
  std::int64_t bytes = 0;
  std::int64_t quota = 0;
  std::vector<StoredOutputs> outputs;

  TUTTI_TAG("files-in-use")
  TUTTI_FIELDS(bytes, quota, outputs)
};

struct NamedTree {
  std::string name;  // a part's for Fetch; for GetInputs, how to call the input in an error
  std::string digest;
  std::string folder;  // for GetInputs: where it goes below the part's folder, if not at the top

  TUTTI_FIELDS(name, digest, folder)
};

// Later trees are written over earlier ones.
struct Trees {
  std::vector<NamedTree> trees;
  std::string kept;  // from the part's last attempt

  TUTTI_TAG("trees")
  TUTTI_FIELDS(trees, kept)
};

// Sending objects: an Offer, answered by Wanted; the wanted bytes, with nothing between them; then Ready.

struct Object {
  std::string digest;
  std::int64_t size = 0;

  auto operator<=>(const Object&) const = default;
  TUTTI_FIELDS(digest, size)
};

struct Offer {
  std::vector<Object> objects;  // in order of digest

  TUTTI_TAG("offer")
  TUTTI_FIELDS(objects)
};

struct Wanted {
  std::vector<std::int64_t> have;  // how many bytes of each object need not be sent

  TUTTI_TAG("wanted")
  TUTTI_FIELDS(have)
};

// A command's messages. TerminalSize is one too.

// A user sends at most this much input beyond what was consumed, so that a signal never waits behind input.
inline constexpr std::int64_t input_window = std::int64_t{4} << 20;

struct Data {
  int stream = 0;     // the number of the command's descriptor
  std::string bytes;  // empty for the end of its input

  TUTTI_TAG("data")
  TUTTI_FIELDS(stream, bytes)
};

struct Consumed {
  std::int64_t bytes = 0;  // of the input, in all

  TUTTI_TAG("consumed")
  TUTTI_FIELDS(bytes)
};

struct Signal {
  std::string name;

  TUTTI_TAG("signal")
  TUTTI_FIELDS(name)
};

struct Exit {
  int code = 0;

  TUTTI_TAG("exit")
  TUTTI_FIELDS(code)
};

using Message = std::variant<client::Refusal, Opening, Ready, Call, DirectRoute, FilesInUse, Trees, Offer,
                             Wanted, Data, Consumed, Signal, TerminalSize, Exit>;

}  // namespace tutti::stream
