#include "core/formats/pasted_text.hpp"

#include <gmock/gmock.h>

#include "core/formats/job_file.hpp"
#include "core/formats/json.hpp"
#include "core/formats/toml.hpp"
#include "core/formats/yaml.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::StartsWith;

std::string pasted_error(Value (*load)(std::string_view, std::string_view), std::string_view text) {
  return test::input_error_of([&] { load(text, "f"); });
}

TEST(PastedText, AFenceIsNamedWithItsLine) {
  for (auto* load : {load_yaml, load_json, load_toml}) {
    EXPECT_THAT(pasted_error(load, "\n```json\n{}\n```\n"), StartsWith("f:2: ``` is a Markdown code fence"));
    EXPECT_THAT(pasted_error(load, "Try this:\n\n```\n{}\n```\n"), StartsWith("f:3: ``` is a Markdown"));
  }
  EXPECT_THAT(pasted_error(load_yaml, "a: 1\n```\n"), StartsWith("f:2: ``` is a Markdown"));
  EXPECT_THAT(test::input_error_of([] { read_job("```bash\n#!/bin/sh\n#SBATCH -N1\ntrue\n```\n", "f", {}); }),
              StartsWith("f:1: this is a Markdown"));
}

TEST(PastedText, AFenceInAStringOrAScriptIsText) {
  EXPECT_EQ(load_toml("a = '''\n```\n'''", "f").at("a").text, "```\n");
}

TEST(PastedText, ACommentInJsonIsNamedWithItsLine) {
  for (auto* load : {load_yaml, load_json}) {
    EXPECT_THAT(pasted_error(load, "{\"a\": \"\\\"//\",\n\"b\": 2 // two\n}"),
                StartsWith("f:2: // starts a comment"));
    EXPECT_THAT(pasted_error(load, "{\"a\": true, /* one */ \"b\": 2}"),
                StartsWith("f:1: /* starts a comment"));
    EXPECT_THAT(pasted_error(load, "// job.json\n{}"), StartsWith("f:1: // starts a comment"));
    EXPECT_THAT(pasted_error(load, "{}\n\n// the end"), StartsWith("f:3: // starts a comment"));
  }
}

TEST(PastedText, YamlKeepsItsSlashes) {
  EXPECT_EQ(load_yaml("{command: ls /* // x}", "f").at("command").text, "ls /* // x");
  EXPECT_EQ(load_yaml("\"workdir\": //scratch", "f").at("workdir").text, "//scratch");
}

}  // namespace
}  // namespace tutti
