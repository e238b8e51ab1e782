// Makes a bearer token for a user.
#pragma once

#include "core/command/command.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

struct NewToken : TokenView {
  std::string token;  // the broker keeps only its hash, so this is the one time that it is known

  TUTTI_FIELDS(token, id, user, name, read_only, created, expires)
};

// The options are `name`, `expires` and `read-only`. The rest of the request is as in `base`.
NewToken create_token(client::Requester& broker, const Arguments& arguments, client::CreateToken base = {});

}  // namespace tutti
