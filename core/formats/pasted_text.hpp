// Names what comes along when text is copied from a web page or a chat, since a parser's own message for it
// does not. Each function throws InputError with the line, or returns if the text has no such thing.
#pragma once

#include <string_view>

namespace tutti {

// Looks at every line. A string of several lines may hold a fence, so in a format that has those, call this
// only once parsing has failed.
void refuse_markdown_fence(std::string_view text, std::string_view origin);

// Looks for // and /* outside strings, and only as far as the text is JSON. In YAML they can be plain text.
void refuse_json_comment(std::string_view text, std::string_view origin);

}  // namespace tutti
