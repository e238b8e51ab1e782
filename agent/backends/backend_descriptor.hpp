// All that the agent's daemon knows of one kind of back end. Each back end's folder defines a descriptor, and
// table/table.cpp lists them. See docs/backends.md.
#pragma once

#include <any>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "agent/backends/backend.hpp"
#include "agent/backends/doctor_report.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/formats/value.hpp"

namespace tutti::agent {

// The settings in an agent's file that a back end may need. docs/agent.md describes them. Where an optional
// one is absent, the back end's own default applies.
struct BackendConfig {
  LedgerSettings ledger;
  std::shared_ptr<const ResourceGraph> graph;  // the nodes, if `source` itself describes them
  Amounts licenses;                            // for such a graph
  std::string site;  // or else how to reach the site, such as slurm.conf or a Flux URI; empty for its default
  std::filesystem::path spool;
  std::filesystem::path shepherd;
  std::optional<Seconds> poll_interval;
  std::optional<Seconds> command_timeout;
  std::optional<Seconds> epilog_time;
  std::optional<Seconds> start_early;
  std::vector<std::string> reservations;  // patterns for the granted ones to use; empty for all
  bool respect_plans = true;
  bool foresee_limits = true;
  std::string node_listen;  // a tcp:// URL; empty if no compute node needs to reach the agent
  std::any own_settings;    // see BackendDescriptor::read_settings
};

// What the checks that every agent shares have found, for a back end's own checks to build on.
struct DoctorContext {
  std::optional<Account> test_account;               // the first mapped account that can be used
  std::optional<std::filesystem::path> spool_probe;  // a file in the spool, if one could be written
  std::string scratch_probe;                         // likewise, in the test account's scratch
  std::string node_url;  // where the compute nodes should reach this host, if they need to
};

// Every member must be set, unless its comment says otherwise.
struct BackendDescriptor {
  std::string_view name;             // as `tutti clusters` shows it
  std::string_view source_prefix;    // in lower case, such as "slurm:"
  std::string_view default_address;  // for the file's `address`
  bool has_queue = false;            // the site has a queue of its own, in which placeholders can wait
  bool has_reservations = false;     // which its operators can grant
  // If not, shepherds reach the agent by a stream, and users are mapped to names that are no local accounts.
  bool nodes_share_files = true;

  // Reads what follows the prefix in `source`, and sets the config's `graph` or `site`. A path is relative to
  // `folder`. Only the cluster's name and licences have been read at this point. Throws InputError.
  std::function<void(const std::string& text, const std::filesystem::path& folder, BackendConfig&)>
      read_source;

  // Optional. Gets the agent's whole file once the shared keys have been read, to read the table that has the
  // back end's name into `own_settings`, and to check the rest. Throws InputError.
  std::function<void(const Value& file, BackendConfig&)> read_settings;

  // The file's ledger settings, with the lead time, margins and so on that this back end needs.
  std::function<LedgerSettings(const BackendConfig&)> ledger_settings;

  std::function<std::unique_ptr<Backend>(const BackendConfig&, const BackendContext&)> make_backend;

  // Adds this back end's checks to `tutti doctor`. They may block, and may run beside the site's agent.
  std::function<void(const BackendConfig&, const DoctorContext&, DoctorReport&)> check_site;
};

}  // namespace tutti::agent
