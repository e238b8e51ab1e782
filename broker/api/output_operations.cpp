// The operations that list and download the files that a job has left.
#include <set>

#include "broker/api/call.hpp"
#include "broker/api/tar.hpp"
#include "broker/http/byte_range.hpp"
#include "core/files/digest.hpp"
#include "core/model/text.hpp"
#include "core/net/log.hpp"
#include "core/requests/job_outputs.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::api {
namespace {

struct OutputFile {
  std::string part;
  files::Entry entry;
  files::Object object;  // that holds its bytes, if it has any
  const files::ObjectStore* store = nullptr;
};

report::JsonObject to_json_object(const OutputFile& file) {
  const files::Entry& entry = file.entry;
  return report::JsonObject()
      .add("part", file.part)
      .add("path", entry.path)
      .add("kind", entry.kind)
      .add("bytes", entry.size)
      .add("mode", entry.mode)
      .add("target", entry.target);
}

// A later attempt's file replaces an earlier one's.
std::vector<OutputFile> outputs_of(Call& call, JobId job, const std::string& part) {
  const Member& user = call.session.identity().user;
  const auto [owners, trees] = call.services.streams.outputs_for({user.name, user.administrator}, {job, part},
                                                                 call.exchange.stop_token());
  if (trees.empty()) call.broker.show(job);  // refuses an unknown job

  std::map<std::pair<std::string, std::string>, OutputFile> by_name;
  const files::ObjectStore& store = owners.objects();
  for (const stream::NamedTree& named : trees) {
    const files::Tree tree = store.read_whole_tree(named.digest);
    for (const files::Entry& entry : store.read_listing(tree)) {
      by_name[{named.name, entry.path}] = {
          named.name, entry, entry.size != 0 ? tree.objects[entry.object] : files::Object{}, &store};
    }
  }
  std::vector<OutputFile> outputs;
  outputs.reserve(by_name.size());
  for (auto& [name, file] : by_name) outputs.push_back(std::move(file));
  return outputs;
}

class OutputReader {
 public:
  // Only a piece of a large file goes unverified, since that would mean reading all of it.
  void read(const OutputFile& file, http::ByteRange range, const TarWriter::Sink& sink) try {
    if (range.length() == 0) return;
    const std::filesystem::path path = file.store->path_of(file.object.digest);
    if (range.length() == file.object.size) return files::read_verified(path, file.object, sink);
    if (file.entry.size < file.object.size && verified_.insert(file.object.digest).second)
      files::read_verified(path, file.object, [](std::string_view) {});
    files::read_blocks(path, file.entry.offset + range.from, file.entry.offset + range.to, sink);
  } catch (const files::DamagedObject& damage) {
    log_warning(damage.what());
    throw;
  }

 private:
  std::set<std::string> verified_;  // objects that hold several small files
};

void download_archive(Call& call) {
  const auto slot = call.begin_work(transfers);
  const JobId job = one_job_named(call.broker, call.arguments.operands[0]);
  const std::vector<OutputFile> outputs = outputs_of(call, job, call.arguments.text("part"));
  if (outputs.empty()) {
    throw http::Problem(404,
                        why_no_outputs(job_if_known(call.broker, job), job, call.arguments.text("part")));
  }
  call.exchange.begin_response({.type = "application/x-tar"});
  TarWriter archive([&](std::string_view bytes) { call.exchange.write(bytes); });
  OutputReader reader;
  for (const OutputFile& file : outputs) {
    files::Entry entry = file.entry;
    for (std::string* path : {&entry.path, &entry.target}) path->insert(0, file.part + '/');
    archive.add(entry);
    reader.read(file, {0, entry.size}, [&](std::string_view bytes) { archive.write(bytes); });
  }
  archive.finish();
}

OutputFile output_named(Call& call) {
  const auto slot = call.begin_work(large_bodies);
  const std::string& part = call.arguments.operands[1];
  const std::string& path = call.arguments.operands[2];
  std::vector<OutputFile> outputs =
      outputs_of(call, one_job_named(call.broker, call.arguments.operands[0]), part);
  if (!outputs.empty() && outputs.front().part != outputs.back().part)
    refuse_split_part(part, outputs.front().part);
  for (OutputFile& file : outputs) {
    if (file.entry.path == path && file.entry.kind == files::Entry::Kind::file) return std::move(file);
  }
  throw http::Problem(404, fmt::format("part {} has left no file {}", excerpt(part), excerpt(path)));
}

void download_file(Call& call) {
  const OutputFile file = output_named(call);
  const auto range = http::requested_range(call.request(), file.entry.size);
  const http::ByteRange wanted = range.value_or(http::ByteRange{0, file.entry.size});
  call.exchange.begin_response(http::bytes_response(range, file.entry.size), wanted.length());
  OutputReader().read(file, wanted, [&](std::string_view bytes) { call.exchange.write(bytes); });
}

void list_outputs(Call& call) {
  const auto slot = call.begin_work(transfers);
  call.respond_with_page(
      outputs_of(call, one_job_named(call.broker, call.arguments.operands[0]), call.arguments.text("part")));
}

}  // namespace

std::vector<Operation> output_operations() {
  return {{"listOutputs", list_outputs},
          {"downloadOutputs", download_archive},
          {"downloadOutput", download_file}};
}

}  // namespace tutti::api
