// The messages by which the broker has an agent carry a part's files. The files themselves travel on streams.
//
// A transfer belongs to a run of a part and not to a booking, so it goes on while its job is planned again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/part_files.hpp"
#include "core/model/time.hpp"

namespace tutti::peer {

enum class TransferStep { stage_in, stage_out, clean_up };
constexpr auto words(TransferStep) { return word_list("stage-in", "stage-out", "clean-up"); }

// Do this for the part's folder, in place of whatever was asked before. It may be repeated. The answers are
// TransferStatus, except to clean_up.
struct Transfer {
  PartRun part;
  TransferStep step = TransferStep::stage_in;
  Attempt attempt{};    // the answers repeat this
  std::string workdir;  // empty for a fresh folder
  PartFiles files;
  // For clean_up: the folder may hold results, so remove it only after the site's retention.
  bool keeps_folder = false;

  TUTTI_TAG("transfer")
  TUTTI_FIELDS(part, step, attempt, workdir, files, keeps_folder)
};

struct TransferProgress {
  std::int64_t bytes = 0;
  std::optional<std::int64_t> total;
  Millis left{0};      // an estimate
  std::string detail;  // what is on its way, or why nothing is; once done, what the user should know
  bool done = false;
  std::optional<std::string> failure;  // another try would not help
  std::string folder;
  std::int64_t rate = 0;  // in bytes a second, once enough have come from the broker to tell

  TUTTI_FIELDS(bytes, total, left, detail, done, failure, folder, rate)
};

// At the start of a session, an agent also sends one with clean_up for each folder that it still keeps.
struct TransferStatus {
  PartRun part;
  TransferStep step = TransferStep::stage_in;
  Attempt attempt{};
  TransferProgress progress;

  TUTTI_TAG("transfer-status")
  TUTTI_FIELDS(part, step, attempt, progress)
};

// Have this running part's shepherd open a stream to the broker, and listen for calls on it.
struct Attach {
  BookingKey key;
  std::string part;

  TUTTI_TAG("attach")
  TUTTI_FIELDS(key, part)
};

// What a site lets streams do; see docs/agent.md.
struct StreamRules {
  bool scratch = false;
  bool relay = false;
  bool interactive = false;
  std::vector<std::string> direct;

  [[nodiscard]] bool allows_services() const { return relay || !direct.empty(); }
  bool operator==(const StreamRules&) const = default;
  TUTTI_FIELDS(scratch, relay, interactive, direct)
};

}  // namespace tutti::peer
