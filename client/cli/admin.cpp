// The administrators' commands: drain, resume, reload, recover, enroll and revoke.
#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "core/formats/value_readers.hpp"
#include "core/requests/federation_requests.hpp"

namespace tutti::cli {
namespace {

client::Role role_operand(const Arguments& arguments) {
  return parse_word<client::Role>(arguments.operands[0]);
}

}  // namespace

Command drain_command() {
  return {.name = "tutti drain",
          .operands = "CLUSTER [HOSTS]",
          .summary = "Take hosts, or a whole cluster, out of service",
          .details =
              "Bookings on them move elsewhere. It prints the id of each job affected. For administrators.",
          .options = {{"start", "TIME", "from then; default now"},
                      {"end", "TIME", "until then; default until `tutti resume`"},
                      {"reason", "TEXT", "shown by `tutti clusters`"},
                      {"dry-run", "", "only list the jobs that it would affect"},
                      json_option(),
                      config_option()},
          .example = "tutti drain alpha 'alpha[0-3]' --start +2h --end +6h --reason firmware",
          .run = [](const Arguments& arguments) { return request_change(arguments, drain_of(arguments)); }};
}

Command resume_command() {
  return {.name = "tutti resume",
          .operands = "CLUSTER [HOSTS]",
          .summary = "Return drained hosts to service",
          .details = "For administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti resume alpha 'alpha[0-3]'",
          .run = [](const Arguments& arguments) { return request_change(arguments, resume_of(arguments)); }};
}

Command reload_command() {
  return {.name = "tutti reload",
          .summary = "Make the broker read its configuration again",
          .details = "It takes the new one whole, or keeps the old one. For administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti reload",
          .run = [](const Arguments& arguments) { return request_change(arguments, client::Reload{}); }};
}

Command recover_command() {
  return {.name = "tutti recover",
          .summary = "Resume scheduling after a backup was restored",
          .details = "It prints the id of each job that it had to end. For administrators.",
          .options = {{"force", "", "even though some clusters have not reported"},
                      json_option(),
                      config_option()},
          .example = "tutti recover",
          .run = [](const Arguments& arguments) {
            return request_change(arguments, client::Recover{arguments.has("force")});
          }};
}

Command enroll_command() {
  return {
      .name = "tutti enroll",
      .operands = "user|cluster NAME KEY",
      .summary = "Admit a user or a cluster, at once",
      .details = "KEY is the public key that `tutti join` printed. For administrators.",
      .options = {{"administrator", "", "make the user an administrator"}, json_option(), config_option()},
      .example = "tutti enroll cluster gamma \"$(cat gamma.pub)\"",
      .run = [](const Arguments& arguments) {
        return request_change(
            arguments, client::Enroll{role_operand(arguments), arguments.operands[1], arguments.operands[2],
                                      arguments.has("administrator")});
      }};
}

Command revoke_command() {
  return {.name = "tutti revoke",
          .operands = "user|cluster NAME",
          .summary = "Shut a user or a cluster out, at once",
          .details = "A user's jobs stay until someone cancels them. For administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti revoke user alice",
          .run = [](const Arguments& arguments) {
            return request_change(arguments, client::Revoke{role_operand(arguments), arguments.operands[1]});
          }};
}

}  // namespace tutti::cli
