#include "broker/daemon/shared_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/daemon/policy_text.hpp"
#include "core/formats/file.hpp"
#include "core/formats/toml.hpp"
#include "core/model/error.hpp"
#include "core/net/loop.hpp"
#include "core/process/files.hpp"
#include "core/protocol/codec.hpp"
#include "core/store/checksum.hpp"

namespace tutti::broker {
namespace {

constexpr const char* files_id_name = "tutti-id";
constexpr const char* in_the_store = "the members in the store";

struct SettingsRecord {
  std::string broker_key;
  StoredMembership membership;
  std::string policy;

  TUTTI_FIELDS(broker_key, membership, policy)
};

// Jobs without files can still run if the folder is missing, so that does not stop the broker.
std::string own_files_id(const std::filesystem::path& folder) try {
  if (files_id_in(folder).empty()) {
    std::filesystem::create_directories(folder);
    replace_file(folder / files_id_name, fmt::format("{:016x}\n", net::fresh_seed()), 0644);
  }
  return files_id_in(folder);
} catch (const std::system_error& error) {
  log_warning(fmt::format("cannot use {}, so jobs with inputs or outputs will fail; mount it ({})",
                          folder.string(), error.what()));
  return "";
}

}  // namespace

std::string files_id_in(const std::filesystem::path& folder) try {
  return read_file(folder / files_id_name, mebibyte);
} catch (const InputError&) {
  return "";
}

SharedSettings::SharedSettings(const BrokerConfig& config)
    : config_file_(config.path),
      settled_policy_file_(config.state / config.path.filename().replace_extension(".policy")),
      policy_in_force_file_(config.state / "policy-in-force.toml"),
      files_(config.members_file, config.tokens_file, config.keys.public_key),
      membership_{config.members, config.tokens},
      policy_(config.policy_text) {}

void SharedSettings::follow(const std::string& stored, const BrokerConfig& config) {
  const std::optional<Membership> copied = files_.last_copied();
  files_.forget_accepted_edits();
  has_changed_ = true;  // the next leader, at least, is another
  changes_ahead_.reset();
  is_isolated_ = false;
  if (stored.empty()) return take_files("", config);
  const auto settings = decode<SettingsRecord>(stored);
  // A broker that has served under the store's key may come back with a new one.
  if (settings.broker_key != config.keys.public_key && settings.broker_key != files_.last_broker_key()) {
    throw InputError(fmt::format(
        "{} belongs to brokers with another key; give this one their broker.key, or a database of its own",
        name_of(config.store)));
  }
  const Instant now = net::wall_clock();
  const Membership in_store = settings.membership.parse(in_the_store);
  membership_ = copied ? in_store.merged_with(*copied, now) : in_store;
  if (!membership_.admits_the_same_as(in_store, now))
    changes_ahead_ = describe_changes(in_store, membership_);
  policy_ = settings.policy;
  for (const auto& [key, member] : membership_.members.by_key()) {
    if (membership_.is_revoked(key))
      log_warning(
          fmt::format("{} was revoked before a restore, and stays only since no other administrator is left",
                      member.name));
  }
}

void SharedSettings::take_files(const std::string& earlier, const BrokerConfig& config) {
  const Membership files{Members::read(config.members_file), TokenTable::read(config.tokens_file)};
  membership_ = files_.last_copied().value_or(files);
  if (!earlier.empty())
    membership_ = decode<SettingsRecord>(earlier)
                      .membership.parse(in_the_store)
                      .merged_with(membership_, net::wall_clock());
  change(files.members, files.tokens, true);
  policy_ = config.policy_text;
}

void SharedSettings::put_in_force(BrokerConfig& config) const {
  config.members = membership_.members;
  config.tokens = membership_.tokens;
  read_policy_tables(load_toml(policy_, "the policy in the store"), config);
}

std::string SharedSettings::take_edits(const BrokerConfig& fresh) {
  Membership edited = with_edits();
  const std::optional<std::string> settled = settled_policy();
  const bool is_edited = fresh.policy_text != policy_ && settled && fresh.policy_text != *settled;
  if (is_edited && *settled != policy_) {
    compare_policy_file();
    throw InputError(policy_advice());
  }
  const std::string changes = describe_changes(membership_, edited);
  change(std::move(edited.members), std::move(edited.tokens), true);
  if (is_edited) policy_ = fresh.policy_text;
  return (changes.empty() ? "" : "; " + changes) +
         (fresh.policy_text == policy_ ? "" : "; " + policy_advice());
}

void SharedSettings::change(Members members, TokenTable tokens, bool has_edits) {
  if (has_edits) files_.accept_edits();
  membership_.change(std::move(members), std::move(tokens), net::wall_clock());
  has_changed_ = true;
}

std::vector<Record> SharedSettings::take_writes(const BrokerConfig& config) {
  if (!std::exchange(has_changed_, false)) return {};
  const std::string& key = config.keys.public_key;
  Record settings{federation_kind, settings_key,
                  encode(SettingsRecord{key, StoredMembership::of(membership_), policy_})};
  const LeaderRecord leader{config.advertised_url,
                            config.advertised_web_url,
                            key,
                            own_files_id(config.files.folder),
                            checksum(settings),
                            is_isolated_};
  return {std::move(settings), {federation_kind, leader_key, encode(leader)}};
}

void SharedSettings::copy_to_files() {
  const auto attempt = [](const char* what, const net::Callback& action) {
    try {
      action();
    } catch (const std::runtime_error& error) {
      log_warning(fmt::format("cannot keep this broker's copy of {}: {}", what, error.what()));
    }
  };
  attempt("the members and tokens", [this] {
    files_.copy(membership_);
    warn_of_pending_edits();
  });
  attempt("the policy", [this] { compare_policy_file(); });
}

void SharedSettings::hand_over_to_files(const BrokerConfig& config) {
  files_.copy(membership_);
  compare_policy_file();
  if (config.policy_text != policy_ && settled_policy() != policy_) {
    throw InputError(fmt::format(
        "the policy in {} is not the federation's, so nothing was copied; make it say the same as {}",
        config_file_.string(), policy_in_force_file_.string()));
  }
}

void SharedSettings::warn_of_pending_edits() {
  const std::string edits = describe_changes(membership_, with_edits());
  if (std::exchange(pending_edits_, edits) == edits || edits.empty()) return;
  log_warning(fmt::format(
      "edits in or beside {} are not in force ({}); make them on the leader's host, and run `tutti reload`",
      files_.path().string(), edits));
}

std::optional<std::string> SharedSettings::settled_policy() const {
  if (!exists(settled_policy_file_)) return std::nullopt;
  return read_file(settled_policy_file_, 64 * mebibyte);
}

// The file is read again, since an administrator may have brought it up to date without a reload.
void SharedSettings::compare_policy_file() {
  const std::string own = policy_text_of(read_toml_file(config_file_));
  const std::optional<std::string> settled = settled_policy();
  std::filesystem::create_directories(settled_policy_file_.parent_path());
  if (!settled || (own == policy_ && own != *settled)) replace_file(settled_policy_file_, own, 0600);
  if (own == policy_ || settled == policy_ ||
      std::exchange(differing_policy_, own + policy_) == own + policy_)
    return;
  replace_file(policy_in_force_file_, policy_, 0600);
  log_warning(policy_advice());
}

std::string SharedSettings::policy_advice() const {
  return fmt::format(
      "the policy in {0} is not the federation's, which stays in force and is shown in {1}; to change it "
      "from this broker, first make {0} say the same and reload",
      config_file_.string(), policy_in_force_file_.string());
}

}  // namespace tutti::broker
