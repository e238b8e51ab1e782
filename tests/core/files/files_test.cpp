#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <fstream>
#include <future>

#include "core/files/digest.hpp"
#include "core/files/unpack.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/protocol/codec.hpp"
#include "core/stream/messages.hpp"

namespace tutti::files {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

void no_progress(std::int64_t /*done*/, std::int64_t /*total*/) {}

class Files : public testing::Test {
 protected:
  Files() {
    for (const fs::path& each : {from, to}) fs::create_directory(each);
  }

  void write(const std::string& path, const std::string& text = "text") const {
    fs::create_directories((from / path).parent_path());
    std::ofstream(from / path) << text;
  }
  [[nodiscard]] std::string read(const std::string& path) const {
    std::ifstream file(to / path);
    return {std::istreambuf_iterator(file), {}};
  }

  static std::vector<std::string> paths_in(const Selection& selection) {
    std::vector<std::string> paths;
    for (const auto& [path, file] : selection.files()) {
      if (file.entry.kind != Entry::Kind::folder) paths.push_back(path);
    }
    return paths;
  }
  [[nodiscard]] std::vector<std::string> matching(const std::string& pattern) const {
    Selection selection(from);
    selection.add(pattern);
    return paths_in(selection);
  }

  // Returns the bytes that were sent. The link fails once that many have arrived.
  std::int64_t send(const Outgoing& outgoing, std::int64_t cut_after = INT64_MAX) {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    std::int64_t arrived = 0;
    auto receiving = std::async([&] {
      stream::Stream receiver(Descriptor{ends[1]}, {});
      stream::refuse_on_failure(receiver, [&] {
        store.receive(
            receiver, [](std::int64_t) {},
            [&](std::int64_t done, std::int64_t) {
              arrived = done;
              if (done >= cut_after) receiver.abort();
            });
        stream::send(receiver, stream::Ready{});
      });
    });
    stream::Stream sender(Descriptor{ends[0]}, {});
    outgoing.send(sender, no_progress);
    receiving.get();
    return arrived;
  }

  std::string add_all(Outgoing& outgoing) const {
    Selection selection(from);
    selection.add(".");
    return outgoing.add_tree(selection, no_progress);
  }

  std::int64_t carry_all() {
    Outgoing outgoing;
    const std::string tree = add_all(outgoing);
    const std::int64_t sent = send(outgoing);
    unpack(store, tree, to, Objects::copy, no_progress);
    return sent;
  }

  // Unpacks a listing that no Selection would make.
  void unpack_forged(const Listing& listing) const {
    const auto put = [&](const std::string& bytes) {
      std::ofstream(store.path_of(digest_of(bytes))) << bytes;
      return Object{digest_of(bytes), std::ssize(bytes)};
    };
    unpack(store, put(encode(Tree{.listing = put(encode(listing)), .objects = {put("bytes")}})).digest, to,
           Objects::copy, no_progress);
  }

  ScratchFolder folder;
  fs::path from = folder.path() / "from";
  fs::path to = folder.path() / "to";
  ObjectStore store{folder.path() / "store"};
};

TEST_F(Files, PatternsMatchAsInAShell) {
  for (const char* path : {"a.nc", ".hidden.nc", "out/b.nc", "out/deep/c.nc", "out/d.txt", "odd[1].txt"})
    write(path);
  EXPECT_THAT(matching("*.nc"), ElementsAre("a.nc"));
  EXPECT_THAT(matching("out/*.nc"), ElementsAre("out/b.nc"));
  EXPECT_THAT(matching("**/*.nc"), ElementsAre("a.nc", "out/b.nc", "out/deep/c.nc"));
  EXPECT_THAT(matching("out/deep"), ElementsAre("out/deep/c.nc"));
  EXPECT_THAT(matching("odd[1].txt"), ElementsAre("odd[1].txt"));
  EXPECT_FALSE(Selection(from).add("a.nc/x"));
}

TEST_F(Files, IgnoreFilesWorkAsGitsDo) {
  for (const char* path : {".git/HEAD", "a.o", "keep.o", "build/x", "src/build", "src/top", "top",
                           "src/own.tmp", "own.tmp", "data/big"})
    write(path);
  write(".gitignore", "\xEF\xBB\xBF*.o \r\n# comment\r\n!keep.o\r\nbuild/\r\n/top\r\n");
  write(".tuttiignore", "data/**\n.*ignore");
  write("src/.gitignore", "*.tmp");
  Selection selection(from);
  selection.add_unless_ignored();
  EXPECT_THAT(paths_in(selection), ElementsAre("keep.o", "own.tmp", "src/build", "src/top"));
}

TEST_F(Files, NoLinkOrPatternLeadsOutOfTheFolder) {
  write("../secret/key");
  fs::create_symlink("../secret", from / "folder");
  fs::create_symlink(folder.path() / "secret/key", from / "file");
  for (const char* pattern : {".", "*", "folder", "folder/key", "*/key", "**/key", "file"})
    EXPECT_THAT(matching(pattern), testing::IsEmpty()) << pattern;
}

TEST_F(Files, ArriveWithTheirModesAndInnerLinks) {
  write("run", "#!/bin/sh");
  write("steps/7/state", std::string(300'000, 's'));
  write("empty", "");
  fs::create_directory(from / "nothing");
  fs::permissions(from / "run", fs::perms{04750});
  fs::create_symlink(from / "steps/7", from / "steps/latest");
  fs::create_symlink("run", from / "again");
  carry_all();
  EXPECT_EQ(fs::status(to / "run").permissions(), fs::perms{0750});
  EXPECT_EQ(fs::read_symlink(to / "steps/latest"), "7");
  EXPECT_EQ(read("steps/latest/state").size(), 300'000);
  EXPECT_EQ(read("again"), "#!/bin/sh");
  EXPECT_TRUE(fs::is_directory(to / "nothing") && fs::is_empty(to / "empty"));
}

TEST_F(Files, OnlyWhatIsNewIsSent) {
  write("large", std::string(5'000'000, 'l'));
  write("same", std::string(5'000'000, 'l'));
  for (int number = 0; number < 2000; ++number)
    write(fmt::format("small/{}", number), fmt::format("{:1000}", number));
  EXPECT_LT(carry_all(), 7'500'000);
  EXPECT_EQ(carry_all(), 0);
  write("small/77", "changed");
  EXPECT_LT(carry_all(), 700'000);
  EXPECT_EQ(read("small/77"), "changed");
}

TEST_F(Files, ACutTransferGoesOnFromWhereItWas) {
  std::string text;
  for (int number = 0; text.size() < 4'000'000; ++number) text += std::to_string(number);
  write("large", text);
  Outgoing outgoing;
  const std::string tree = add_all(outgoing);
  EXPECT_THROW(send(outgoing, 3'000'000), stream::LinkError);
  EXPECT_LT(send(outgoing), 1'100'000);
  unpack(store, tree, to, Objects::link, no_progress);
  EXPECT_TRUE(read("large") == text);
}

TEST_F(Files, AFileThatChangesOnTheWayIsRefused) {
  write("file", "before");
  Outgoing outgoing;
  add_all(outgoing);
  write("file", "after!");
  EXPECT_THAT([&] { send(outgoing); }, ThrowsMessage<stream::Refused>(HasSubstr("other contents")));
  EXPECT_FALSE(fs::exists(store.path_of(digest_of("before"))));
}

TEST_F(Files, AForgedTreeWritesNothingOutsideItsFolder) {
  constexpr auto link = Entry::Kind::link;
  fs::create_symlink(from, to / "planted");
  write("victim");
  fs::create_symlink(from / "victim", to / "alias");
  for (const Listing& listing :
       {Listing{{"../escaped"}}, Listing{{(from / "escaped").string()}}, Listing{{"planted/escaped"}},
        Listing{{.path = "up", .kind = link, .target = ".."}},
        Listing{{.path = "self", .kind = link, .target = "."}, {"self/escaped"}},
        Listing{{.path = "file", .size = 1, .object = 5}}, Listing{{.path = "file", .size = 3, .offset = 3}}})
    EXPECT_THROW(unpack_forged(listing), std::runtime_error) << listing.back().path;
  unpack_forged({{.path = "alias", .mode = 0600}});
  EXPECT_EQ(fs::file_size(from / "victim"), 4);
  EXPECT_FALSE(fs::exists(from / "escaped") || fs::exists(folder.path() / "escaped"));
}

}  // namespace
}  // namespace tutti::files
