// The operations on users, clusters' keys and tokens.
#include "broker/api/call.hpp"
#include "core/requests/token_requests.hpp"

namespace tutti::api {
namespace {

void show_caller(Call& call) {
  const auth::Identity& identity = call.session.identity();
  call.respond_with(report::JsonObject()
                        .add("user", identity.user.name)
                        .add("administrator", identity.user.administrator)
                        .add("read_only", identity.read_only)
                        .add("expires", identity.expires));
}

// Otherwise whoever stole a token could keep making new ones.
void create_lesser_token(Call& call) {
  const auth::Identity& identity = call.session.identity();
  call.respond(
      http::json_response(create_token(call.broker, call.arguments,
                                       {.latest_expiry = identity.expires, .parent = identity.token_id}),
                          201));
}

void list_tokens(Call& call) {
  call.respond_with_page(
      call.broker.ask<client::Tokens>(client::ListTokens{call.arguments.has("all-users")}).tokens);
}

void revoke_token(Call& call) {
  call.respond_with(
      call.broker.ask<client::Done>(client::RevokeToken{id_of_token(call.arguments.operands[0])}));
}

template <client::Role Role>
void enroll_member(Call& call) {
  const Arguments& arguments = call.arguments;
  call.respond_with(call.broker.ask<client::Done>(
      client::Enroll{Role, arguments.operands[0], arguments.text("key"), arguments.has("administrator")}));
}

template <client::Role Role>
void revoke_member(Call& call) {
  call.respond_with(call.broker.ask<client::Done>(client::Revoke{Role, call.arguments.operands[0]}));
}

}  // namespace

std::vector<Operation> member_operations() {
  using enum client::Role;
  return {{"whoami", show_caller},
          {"createToken", create_lesser_token},
          {"listTokens", list_tokens},
          {"revokeToken", revoke_token},
          {"enrollUser", enroll_member<user>},
          {"revokeUser", revoke_member<user>},
          {"enrollCluster", enroll_member<cluster>},
          {"revokeCluster", revoke_member<cluster>}};
}

}  // namespace tutti::api
