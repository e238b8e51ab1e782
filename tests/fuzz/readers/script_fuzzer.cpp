#include <cassert>

#include "core/formats/script.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  tutti::looks_like_script(text);
  std::vector<std::string> notes;
  for (const auto& part : tutti::read_script(text, "run.sh", {}, notes).parts) {
    assert(part.launch.script.starts_with("#!"));
    assert(!part.request.resources.empty() && part.request.resources.front().count.min >= 1);
  }
}
