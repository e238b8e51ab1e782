#include "core/formats/jobspec.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/formats/yaml.hpp"
#include "core/match/cluster_spec.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::HasSubstr;

Count count_written(std::string_view count) {
  return read_jobspec(fmt::format("resources:\n- type: node\n  count: {}\n", count), "j")
      .request.resources.at(0)
      .count;
}

FluxJobspec with_system(std::string_view system) {
  return read_jobspec(
      fmt::format("resources: [{{type: node, count: 1}}]\nattributes:\n  system: {}\n", system), "j");
}

TEST(Jobspec, IsReadWhole) {
  const auto jobspec = read_jobspec(R"(
version: 1
resources:
  - type: node
    count: 2
    exclusive: true
    with:
      - {type: slot, count: 4, label: task, with: [{type: memory, count: 8, unit: GB}]}
tasks:
  - {command: [./ocean, -n, 4], slot: task, count: {total: 6}}
attributes:
  system:
    duration: 59.5
    cwd: /run
    queue: batch
    bank: climate
    job: {name: ocean}
    environment: {THREADS: "8", UNSET: null}
)",
                                    "j");
  const Resource memory{.type = "memory", .count = {8}, .unit = "GB"};
  const Resource slot{.type = "slot", .count = {4}, .with = {memory}};
  EXPECT_EQ(jobspec.request,
            (ResourceRequest{{{.type = "node", .count = {2}, .exclusive = true, .with = {slot}}}}));
  EXPECT_EQ(jobspec.duration, Seconds{60});
  EXPECT_THAT(jobspec.command, testing::ElementsAre("./ocean", "-n", "4"));
  EXPECT_EQ(jobspec.total_tasks, 6);
  EXPECT_THAT(jobspec.environment, testing::ElementsAre(testing::Pair("THREADS", "8")));
  EXPECT_EQ(std::tie(jobspec.cwd, jobspec.queue, jobspec.bank, jobspec.name),
            std::tuple("/run", "batch", "climate", "ocean"));
  EXPECT_EQ(read_jobspec(jobspec.json, "j").request, jobspec.request);
}

TEST(Jobspec, CountsMayBeRanges) {
  EXPECT_EQ(count_written("{min: 2, max: 64, operator: '*', operand: 2}"),
            (Count{2, 64, CountOperator::multiply, 2}));
  EXPECT_EQ(count_written("'2-64:2:*'"), (Count{2, 64, CountOperator::multiply, 2}));
  EXPECT_EQ(count_written("{min: 2}"), (Count{2, largest_amount}));
  EXPECT_EQ(count_written("2+"), (Count{2, largest_amount}));
  EXPECT_EQ(count_written("2-8"), (Count{2, 8}));
  EXPECT_EQ(count_written("4.0"), Count{4});
}

TEST(Jobspec, RefusesImpossibleCountsAtTheirLine) {
  for (const auto* count :
       {"0", "-1", "1.5", "''", "many", "[]", "[1, 0]", "'0,1'", "'1,3-5000'", "99999999999999999999",
        "{min: 3, max: 2}", "{max: 2}", "{min: 1, operator: '^', operand: 2}", "{min: 1, operator: '*'}",
        "{min: 1, operator: '/'}"}) {
    EXPECT_THAT(test::input_error_of([&] { count_written(count); }), testing::StartsWith("j:3: ")) << count;
  }
}

TEST(Jobspec, ADurationOfZeroOrNoneSetsNoLimit) {
  EXPECT_EQ(with_system("{duration: 0}").duration, Seconds{0});
  EXPECT_EQ(with_system("{}").duration, Seconds{0});
  EXPECT_EQ(with_system("{duration: 1.5h}").duration, Seconds{5400});
  for (const auto* system : {"{duration: -5}", "{duration: 1e30}", "{duration: .nan}", "{duration: [1]}"}) {
    EXPECT_THROW(with_system(system), InputError) << system;
  }
}

TEST(Jobspec, ConstraintsNest) {
  using Op = Constraint::Op;
  const Constraint either{Op::any, {}, {{Op::hostlist, {"n[0-3]"}}, {Op::negate, {}, {{Op::ranks, {"7"}}}}}};
  EXPECT_EQ(
      with_system("{constraints: {properties: [ib], or: [{hostlist: ['n[0-3]']}, {not: [{ranks: [7]}]}]}}")
          .request.constraint,
      (Constraint{Op::all, {}, {{Op::properties, {"ib"}}, either}}));
}

TEST(Jobspec, NamesWhatItDoesNotUnderstand) {
  const auto error_of = [](std::string_view text) {
    return test::input_error_of([&] { read_jobspec(text, "j"); });
  };
  EXPECT_THAT(error_of("resources: [{type: node, count: 1, exclusiv: true}]"), HasSubstr("'exclusive'"));
  EXPECT_THAT(error_of("resources: [{type: slot, count: 1}]"), HasSubstr("a slot needs 'with'"));
  EXPECT_THAT(error_of("resources: []"), HasSubstr("at least one"));
  EXPECT_THAT(test::input_error_of([] { with_system("{constraints: {property: [ib]}}"); }),
              HasSubstr("unknown key 'property'"));
  EXPECT_THAT(test::input_error_of([] { with_system("{constraints: {hostlist: ['n[0-99999999999]']}}"); }),
              HasSubstr("1000000"));
}

TEST(Jobspec, IsToldFromAJobFile) {
  EXPECT_TRUE(looks_like_jobspec(load_yaml("resources: []", "j")));
  EXPECT_FALSE(looks_like_jobspec(load_yaml("parts: []", "j")));
  EXPECT_FALSE(looks_like_jobspec(load_yaml("text", "j")));
}

}  // namespace
}  // namespace tutti
