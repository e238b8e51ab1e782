#include "agent/shepherd/transfer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>
#include <csignal>
#include <fstream>
#include <limits>
#include <thread>

#include "agent/shepherd/agent_link.hpp"
#include "agent/shepherd/downloads.hpp"
#include "core/files/digest.hpp"
#include "core/files/unpack.hpp"
#include "core/model/text.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;
using SteadyClock = std::chrono::steady_clock;

// Tells the agent how things stand, at most a few times a second.
class ProgressReport {
 public:
  explicit ProgressReport(std::string folder) { progress_.folder = std::move(folder); }

  // Begins a stretch of work that has its own count of bytes.
  void begin(std::string detail, std::optional<std::int64_t> total = std::nullopt) {
    progress_.detail = std::move(detail);
    began_ = SteadyClock::now();
    advance(0, total);
  }

  // Work of unknown size is taken to need half as long again as it has had.
  void advance(std::int64_t bytes, std::optional<std::int64_t> total) {
    constexpr Millis interval{250};
    const auto now = SteadyClock::now();
    progress_.bytes = bytes;
    progress_.total = total >= bytes ? total : std::nullopt;
    if (now < printed_ + interval) return;
    const double share_left =
        progress_.total && bytes > 0 ? static_cast<double>(*total - bytes) / static_cast<double>(bytes) : 0.5;
    progress_.left = std::chrono::ceil<Millis>((now - began_) * std::min(share_left, 1e6));
    print();
  }

  [[nodiscard]] files::OnProgress hook() {
    return [this](std::int64_t bytes, std::int64_t total) { advance(bytes, total); };
  }

  void note_delay(const std::string& why) {
    progress_.detail = why;
    progress_.left = std::chrono::ceil<Millis>((SteadyClock::now() - began_) / 2);
    print();
  }

  // Call this when the stretch was a transfer from the broker.
  void note_rate() {
    constexpr std::int64_t enough_to_tell = 16 << 20;
    const std::chrono::duration<double> taken = SteadyClock::now() - began_;
    if (progress_.bytes >= enough_to_tell)
      rate_ = static_cast<std::int64_t>(static_cast<double>(progress_.bytes) / taken.count());
  }

  void finish(const std::string& note, std::optional<std::string> failure) {
    constexpr std::size_t longest_text = 1000;
    if (failure) failure->resize(std::min(failure->size(), longest_text));
    progress_ = {.detail = note.substr(0, longest_text),
                 .done = true,
                 .failure = std::move(failure),
                 .folder = progress_.folder,
                 .rate = rate_};
    print();
  }

 private:
  void print() {
    printed_ = SteadyClock::now();
    write_all(STDOUT_FILENO, boost::algorithm::hex(encode(progress_)) + '\n');
  }

  peer::TransferProgress progress_;
  std::int64_t rate_ = 0;
  SteadyClock::time_point began_ = SteadyClock::now();
  SteadyClock::time_point printed_{};
};

template <class Work>
void naming_errors(const std::string& name, Work work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", name, error.what()));
  }
}

class PartTransfer {
 public:
  explicit PartTransfer(const TransferTask& task)
      : task_(task),
        part_(task.transfer.part),
        own_(fs::path(task.scratch) / ".tutti"),
        folder_(task.transfer.workdir.empty() ? fs::path(task.scratch) / part_.label()
                                              : fs::path(task.transfer.workdir)),
        agent_{[&task] { return task.agent_url; }, part_, task.key},
        report_(folder_) {}

  void run() {
    try {
      make_scratch();
      const peer::TransferStep step = task_.transfer.step;
      if (step == peer::TransferStep::stage_in) stage_in();
      if (step == peer::TransferStep::clean_up) clean_up();
      report_.finish(step == peer::TransferStep::stage_out ? stage_out() : "", std::nullopt);
    } catch (const std::exception& error) {
      report_.finish("", error.what());
    }
  }

 private:
  // Anybody can make a folder in a shared scratch, and so could have made this one.
  void make_scratch() const {
    if (fs::create_directories(task_.scratch)) fs::permissions(task_.scratch, fs::perms::owner_all);
    if (struct stat status{}; ::stat(task_.scratch.c_str(), &status) != 0 || status.st_uid != ::getuid())
      throw std::runtime_error(task_.scratch + " belongs to another account");
    if (fs::create_directory(own_)) fs::permissions(own_, fs::perms::owner_all);
  }

  void stage_in() {
    const std::string wanted = files::digest_of(encode(task_.transfer.files) + folder_.string());
    std::string staged;
    std::ifstream(marker()) >> staged;
    if (staged == wanted && fs::exists(folder_)) return;
    fs::remove(marker());
    if (task_.transfer.workdir.empty()) {
      remove_folder(folder_);
      fs::create_directory(folder_);
      fs::permissions(folder_, fs::perms::owner_all);
    }
    if (!fs::is_directory(folder_))
      throw std::runtime_error(fmt::format("its workdir {} is missing", folder_.string()));

    const files::ObjectStore objects(own_ / "objects");
    const stream::Trees trees = receive_trees(objects);
    for (const stream::NamedTree& tree : trees.trees) unpack(objects, tree);
    for (const Input& input : task_.transfer.files.inputs) {
      if (input.source == Input::Source::url) fetch(input);
    }
    if (!trees.kept.empty()) unpack(objects, {"what the last attempt kept", trees.kept});
    replace_file(marker(), wanted, 0600);
  }

  void unpack(const files::ObjectStore& objects, const stream::NamedTree& tree) {
    report_.begin("writing " + tree.name);
    naming_errors(tree.name, [&] {
      const std::string folder = normal_path(tree.folder);
      if (!folder.empty() && !is_path_below(folder))
        throw std::runtime_error("its folder is not a proper path");
      files::open_parent(folder_, fs::path(folder) / "any");
      files::unpack(objects, tree.digest, folder_ / folder, files::Objects::copy, report_.hook());
    });
  }

  stream::Trees receive_trees(const files::ObjectStore& objects) {
    std::vector<std::string> names;
    for (const Input& input : task_.transfer.files.inputs) {
      if (input.source != Input::Source::url && names.size() < 3) names.push_back(input.label());
    }
    stream::Trees trees;
    if (names.empty() && part_.run == 1) return trees;
    const std::string what =
        names.empty() ? "what the last attempt kept" : fmt::to_string(fmt::join(names, ", "));
    with_broker(stream::GetInputs{}, what, [&](stream::Stream& broker) {
      trees = stream::receive_as<stream::Trees>(broker);
      try {
        objects.receive(broker, [](std::int64_t) {}, report_.hook());
      } catch (const std::system_error& error) {
        throw std::runtime_error(fmt::format("{}: {}", what, error.what()));
      } catch (const stream::Refused& refused) {
        if (refused.is_busy()) throw;
        throw std::runtime_error(fmt::format("{}: {}", what, refused.what()));
      }
      report_.note_rate();
      stream::send(broker, stream::Ready{});
    });
    return trees;
  }

  void fetch(const Input& input) {
    const auto total = input.bytes > 0 ? std::optional{input.bytes} : std::nullopt;
    report_.begin(input.path, total);
    naming_errors(input.path, [&] {
      downloads().fetch(input, part_.job, folder_,
                        [&](std::int64_t bytes) { report_.advance(bytes, total); });
    });
  }

  // Returns what the user should know.
  std::string stage_out() {
    const PartFiles& files = task_.transfer.files;
    if (!fs::is_directory(folder_)) throw std::runtime_error("its folder is gone");
    std::vector<std::string> notes;
    files::Outgoing outgoing;
    const stream::PutOutputs trees{add_tree(outgoing, files.outputs, &notes),
                                   add_tree(outgoing, files.keep, nullptr)};
    with_broker(trees, "sending", [&](stream::Stream& broker) { outgoing.send(broker, report_.hook()); });
    if (!unreadable_.empty())
      throw std::runtime_error(
          fmt::format("{} cannot be read, though the broker has the rest", excerpt(unreadable_)));
    return fmt::to_string(fmt::join(notes, "; "));
  }

  // Outputs get a tree even if nothing matched, which tells that they were saved.
  std::string add_tree(files::Outgoing& outgoing, const std::vector<std::string>& patterns,
                       std::vector<std::string>* notes) {
    if (patterns.empty()) return "";
    files::Selection selection(folder_);
    for (const std::string& pattern : patterns) {
      if (!selection.add(pattern) && notes != nullptr)
        notes->push_back("nothing matched " + excerpt(pattern));
    }
    if (const auto& links = selection.stray_links(); !links.empty() && notes != nullptr)
      notes->push_back(
          fmt::format("links that lead out of its folder were left out, such as {}", excerpt(links.front())));
    if (!selection.unreadable().empty()) unreadable_ = selection.unreadable().front();
    report_.begin("reading");
    return selection.files().empty() && notes == nullptr ? "" : outgoing.add_tree(selection, report_.hook());
  }

  void with_broker(const stream::Request& request, const std::string& detail,
                   const std::function<void(stream::Stream&)>& exchange) {
    report_.begin(detail);
    const auto attempt = [&] {
      stream::Stream broker = agent_.open(request, {});
      exchange(broker);
    };
    keep_trying(attempt,
                [&](const std::string& why) { report_.note_delay(fmt::format("{}: {}", detail, why)); }, {});
  }

  void clean_up() const {
    const auto since = fs::file_time_type::clock::now() -
                       std::clamp<Seconds>(task_.retention, std::chrono::hours{1}, std::chrono::years{100});
    fs::remove(marker());
    remove_folder(fs::path(task_.scratch) / part_.label());
    downloads().remove(part_.job, since);
    files::ObjectStore(own_ / "objects").remove_unused(since, [](const std::string&) { return false; });
  }

  [[nodiscard]] fs::path marker() const { return staging_marker(task_.scratch, part_); }
  [[nodiscard]] Downloads downloads() const { return {own_ / "downloads", task_.url_command}; }

  const TransferTask& task_;
  PartRun part_;
  fs::path own_;
  fs::path folder_;
  AgentLink agent_;
  ProgressReport report_;
  std::string unreadable_;
};

// The next agent starts the transfer again, and two must not write to one folder.
void end_with_the_agent() {
  pollfd output{STDOUT_FILENO, 0, 0};
  while (::poll(&output, 1, -1) <= 0) continue;
  ::kill(0, SIGKILL);
}

}  // namespace

int run_transfer() {
  const auto task = decode<TransferTask>(read_up_to(STDIN_FILENO, std::numeric_limits<std::size_t>::max()));
  std::thread(end_with_the_agent).detach();
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  PartTransfer(task).run();
  return 0;
}

}  // namespace tutti::agent
