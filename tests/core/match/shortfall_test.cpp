// Why requests do not fit.
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;

Shortfall why_unsatisfiable(const ResourceRequest& request, std::int64_t length = 10) {
  return matcher_for(small_and_large()).unsatisfiable(Demands{lasting(length, request)}).value();
}

ResourceRequest requiring(ResourceRequest request, std::string property) {
  constrain(request, {.op = Constraint::Op::properties, .values = {std::move(property)}});
  return request;
}

ResourceRequest in_partition(ResourceRequest request, std::string partition) {
  request.partition = std::move(partition);
  return request;
}

TEST(Shortfall, NamesTheResourceAndTheAmounts) {
  EXPECT_THAT(why_unsatisfiable(requiring(whole_nodes(3), "ib")),
              FieldsAre(0, "node", 3, 2, "needs 3 nodes with property ib, and 2 exist"));
  EXPECT_THAT(why_unsatisfiable(shared_cores(25)),
              FieldsAre(0, "core", 25, 24, "needs 25 cores, and 24 exist"));
  EXPECT_THAT(why_unsatisfiable(whole_nodes(1, {.gpus = 3})),
              FieldsAre(0, "gpu", 3, 2, "needs 3 GPUs in one node, and no node has more than 2"));
  EXPECT_THAT(why_unsatisfiable(shared_cores(5, 5)),
              FieldsAre(0, "gpu", 5, 4, "needs 5 slots (each with 1 core and 1 GPU), and 4 exist"));
}

TEST(Shortfall, LooksInsideRacks) {
  const auto matcher = matcher_for(two_racks());
  const auto why = [&](const Resource& inner) {
    return matcher.unsatisfiable(Demands{lasting(10, {{some("rack", {1}, {inner})}})}).value();
  };
  EXPECT_THAT(why(some("socket", {1}, {some("core", {5})})),
              FieldsAre(0, "core", 5, 4, HasSubstr("in one socket")));
  EXPECT_THAT(why(some("node", {3})), FieldsAre(0, "rack", 1, 0, "needs 1 rack (with 3 nodes), and 0 exist"));
}

TEST(Shortfall, NamesWhatTheClusterLacks) {
  EXPECT_THAT(why_unsatisfiable(requiring(whole_nodes(1), "opa")).text,
              HasSubstr("property 'opa', and no node has it"));
  EXPECT_THAT(why_unsatisfiable(in_partition(whole_nodes(1), "long")).text,
              HasSubstr("'long', and the cluster has only all, debug"));
  EXPECT_THAT(why_unsatisfiable({{some("fpga", {1})}}).text, HasSubstr("'fpga'"));
}

TEST(Shortfall, NamesAPartitionsLimits) {
  EXPECT_THAT(why_unsatisfiable(in_partition(whole_nodes(2), "debug")),
              FieldsAre(0, "node", 2, 1, "needs 2 nodes, and partition debug allows a job 1"));
  EXPECT_THAT(why_unsatisfiable(in_partition(whole_nodes(1), "debug"), 601),
              FieldsAre(0, "duration", 601, 600, HasSubstr("partition debug allows 10m")));
}

TEST(Shortfall, NamesTheClustersExpiry) {
  auto cluster = small_and_large();
  cluster.lifetime = span(0, 60);
  EXPECT_THAT(matcher_for(cluster).unsatisfiable(Demands{lasting(61, whole_nodes(1))}).value().text,
              HasSubstr("expire"));
}

TEST(Shortfall, RefusesMalformedRequests) {
  EXPECT_EQ(why_unsatisfiable({}).resource, "request");
  EXPECT_EQ(why_unsatisfiable(whole_nodes(0)).resource, "request");
  EXPECT_EQ(why_unsatisfiable({{some("slot", {1})}}).resource, "request");
  EXPECT_EQ(why_unsatisfiable(among(whole_nodes(1), "n[0-99999999999]")).resource, "request");
}

TEST(Shortfall, CountsThatMultiplyDoNotWrap) {
  const Count huge{largest_amount};
  EXPECT_EQ(why_unsatisfiable({{some("slot", huge, {some("slot", huge, {some("core", huge)})})}}).resource,
            "core");
  EXPECT_EQ(why_unsatisfiable({{some("slot", huge, {some("node", huge)})}}).resource, "node");
}

TEST(Shortfall, SaysWhatIsFreeAndWhichDemandIsLeftShort) {
  auto matcher = matcher_for(small_and_large());
  matcher.occupy(matcher.hosts("n0"), span(0, 100));
  EXPECT_EQ(matcher.shortfall_at(Demands{lasting(10, whole_nodes(4))}, at(0)).text,
            "needs 4 nodes, and 3 are free");
  EXPECT_THAT(matcher.shortfall_at(Demands{lasting(10, whole_nodes(2)), lasting(10, whole_nodes(2))}, at(0)),
              FieldsAre(1, "node", 2, 1, "needs 2 nodes, and 1 is left beside the job's other parts"));
}

}  // namespace
}  // namespace tutti
