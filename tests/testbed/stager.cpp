#include "tests/testbed/stager.hpp"

#include <algorithm>

namespace tutti::testbed {
namespace {

using Step = peer::TransferStep;

constexpr std::int64_t reports_a_second = 4;

}  // namespace

void SimulatedStager::apply(const peer::Transfer& transfer) {
  const PartRun part = transfer.part;
  if (transfer.step == Step::clean_up && !folders.contains(part)) return;
  Folder& folder = folders[part];
  if (transfer.step == Step::clean_up && !transfer.keeps_folder && !folder.is_let_go)
    return void(folders.erase(part));
  const bool goes_on = folder.wanted && folder.wanted->step == transfer.step;
  folder.is_let_go = transfer.step == Step::clean_up;
  folder.wanted = folder.is_let_go ? std::nullopt : std::optional{transfer};
  if (goes_on) return;
  folder.epoch = ++last_epoch_;
  if (folder.wanted)
    clock_.after(transfer.step == Step::stage_in ? Millis{10} : Millis{1000},
                 [this, part, then = folder.epoch] { advance(part, then); });
}

void SimulatedStager::advance(const PartRun& part, int epoch_then) {
  const auto found = folders.find(part);
  if (found == folders.end() || found->second.epoch != epoch_then) return;
  Folder& folder = found->second;
  const peer::Transfer transfer = *folder.wanted;
  peer::TransferProgress progress{.done = true, .folder = "/scratch/" + part.label()};
  if (transfer.step == Step::stage_out) {
    if (std::ranges::count(transfer.files.outputs, "too-large") > 0) progress.failure = "over the quota";
    if (!progress.failure) saved.insert(part);
  } else {
    std::int64_t total = 0;
    for (const Input& input : transfer.files.inputs) {
      total += input.bytes;
      if (input.path == "missing") progress.failure = "missing: no such file";
    }
    std::int64_t& arrived = arrived_[{part.job, part.part}];
    progress.bytes = arrived = std::min(total, arrived + rate / reports_a_second);
    progress.total = total;
    progress.left = Millis{(total - arrived) * 1000 / std::max<std::int64_t>(rate, 1)};
    progress.done = progress.failure || arrived == total;
    folder.is_staged = progress.done && !progress.failure;
  }
  if (progress.done) folder.wanted.reset();
  if (!progress.done)
    clock_.after(Millis{1000 / reports_a_second}, [this, part, epoch_then] { advance(part, epoch_then); });
  report({part, transfer.step, transfer.attempt, progress});
}

void SimulatedStager::report_folders() const {
  for (const auto& [part, folder] : folders) {
    if (!folder.is_let_go) report({part, Step::clean_up});
  }
}

void SimulatedStager::crash() {
  for (auto& [part, folder] : folders) {
    folder.wanted.reset();
    folder.epoch = ++last_epoch_;
  }
}

}  // namespace tutti::testbed
