// `tutti token`.
#include <fmt/core.h>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/value_readers.hpp"
#include "core/members/tokens.hpp"
#include "core/requests/token_requests.hpp"

namespace tutti::cli {
namespace {

enum class TokenAction { create, list, revoke };
constexpr auto words(TokenAction) { return word_list("create", "list", "revoke"); }

void print_new_token(const NewToken& made, bool json) {
  if (json) return print_json(made);
  print_line(made.token);
  print_notice(fmt::format("token {} lasts until {}, and cannot be shown again", made.id,
                           local_time_text(made.expires)));
}

void print_tokens(const std::vector<TokenView>& tokens, bool json) {
  if (json) return print_json(tokens);
  std::vector<TableRow> rows{{"ID", "USER", "ACCESS", "CREATED", "EXPIRES", "NAME"}};
  for (const TokenView& token : tokens) {
    rows.push_back({token.id, token.user, token.read_only ? "read-only" : "full",
                    local_time_text(token.created), local_time_text(token.expires), token.name});
  }
  print_table(rows);
}

void refuse_misplaced_words(TokenAction action, const Arguments& arguments) {
  if ((arguments.operands.size() == 2) != (action == TokenAction::revoke))
    throw InputError("write `tutti token create`, `tutti token list` or `tutti token revoke ID`");
  for (const std::string_view option : {"expires", "read-only", "name", "all-users"}) {
    const TokenAction fitting = option == "all-users" ? TokenAction::list : TokenAction::create;
    if (arguments.has(option) && action != fitting)
      throw InputError(fmt::format("--{} is for `tutti token {}`", option, to_word(fitting)));
  }
}

ExitStatus manage_tokens(const Arguments& arguments) {
  const auto action = parse_word<TokenAction>(arguments.operands[0]);
  refuse_misplaced_words(action, arguments);
  if (action == TokenAction::revoke)
    return request_change(arguments, client::RevokeToken{id_of_token(arguments.operands[1])});
  auto broker = connect_to_broker(arguments);
  if (action == TokenAction::create) {
    print_new_token(create_token(broker, arguments), arguments.has("json"));
  } else {
    print_tokens(broker.ask<client::Tokens>(client::ListTokens{arguments.has("all-users")}).tokens,
                 arguments.has("json"));
  }
  return ExitStatus::done;
}

}  // namespace

Command token_command() {
  return {.name = "tutti token",
          .operands = "create|list|revoke [ID]",
          .summary = "Manage your tokens for the HTTP API, Python and the status page",
          .details =
              "`create` prints a new token. `revoke` takes an id from `list`, or the token itself.\n"
              "An administrator may revoke anyone's.",
          .options = {{"expires", "DURATION", "how long the new token lasts; default 30d"},
                      {"read-only", "", "the new token can change nothing"},
                      {"name", "NAME", "what the new token is for"},
                      {"all-users", "", "list everyone's; for administrators"},
                      json_option(),
                      config_option()},
          .example = "export TUTTI_TOKEN=$(tutti token create --expires 7d --name notebook)",
          .run = manage_tokens};
}

}  // namespace tutti::cli
