#include "agent/shepherd/output.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace tutti::agent {

Output::Output(const Plan& plan) : log_(open_file(plan.log, O_WRONLY | O_APPEND)) {}

void Output::begin(const Plan& plan, bool first_run) {
  // A broker that has lost its store gives job ids out again.
  if (first_run && ::ftruncate(log_.get(), 0) != 0) throw_errno("cannot empty the log");
  const bool append = plan.append_output || !first_run;
  const auto add = [&](const std::string& name) {
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | (append ? 0 : O_TRUNC);
    Copy copy{.file = name.empty() ? Descriptor()
                                   : open_file(std::filesystem::path(plan.workdir) / name, flags, 0666)};
    ::fcntl(copy.pipe.reader.get(), F_SETFL, O_NONBLOCK);
    copies_.push_back(std::move(copy));
  };
  if (plan.output.empty() && plan.error_output.empty()) return;
  add(plan.output);
  if (!plan.error_output.empty() && plan.error_output != plan.output) add(plan.error_output);
}

int Output::standard_output() const { return (copies_.empty() ? log_ : copies_.front().pipe.writer).get(); }
int Output::standard_error() const { return (copies_.empty() ? log_ : copies_.back().pipe.writer).get(); }

std::vector<int> Output::sources() const {
  std::vector<int> sources;
  sources.reserve(copies_.size());
  for (const Copy& copy : copies_) sources.push_back(copy.pipe.reader.get());
  return sources;
}

bool Output::relay() {
  bool relayed = false;
  for (Copy& copy : copies_) {
    const std::string bytes = read_up_to(copy.pipe.reader.get(), 1 << 20);
    if (bytes.empty()) continue;
    relayed = true;
    write_all(log_.get(), bytes);
    if (copy.file && !write_all(copy.file.get(), bytes)) {
      remark("the copy of this output stops here: " + std::generic_category().message(errno));
      copy.file = {};
    }
  }
  return relayed;
}

void Output::remark(const std::string& text) { write_all(log_.get(), "tutti: " + text + "\n"); }

}  // namespace tutti::agent
