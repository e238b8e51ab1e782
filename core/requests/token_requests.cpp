#include "core/requests/token_requests.hpp"

#include "core/members/tokens.hpp"
#include "core/requests/argument_values.hpp"

namespace tutti {

NewToken create_token(client::Requester& broker, const Arguments& arguments, client::CreateToken base) {
  std::string token = new_token();
  base.hash = hash_of_token(token);
  base.name = arguments.text("name");
  base.lifetime = duration_option(arguments, "expires");
  base.read_only = arguments.has("read-only");
  return {broker.ask<client::Tokens>(std::move(base)).tokens.at(0), std::move(token)};
}

}  // namespace tutti
