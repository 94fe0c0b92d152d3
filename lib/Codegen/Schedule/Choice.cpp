//===- Choice.cpp - Choosing among the schedules of one kernel ------------===//

#include "Codegen/Schedule/Choice.h"

#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace mlir::td;

static std::string explainLoss(const Candidate &loser,
                               const Candidate &winner) {
  const ScheduleInfo &info = *loser.schedule.info;
  if (isRefuted(loser.isLegal))
    return (info.name + " needs " + info.needs).str();
  if (isRefuted(loser.applies()))
    return (info.name + " pays only if " + info.pays).str();
  if (winner.schedule.isPreferred && !loser.schedule.isPreferred)
    return (info.name + " is overridden").str();
  return (info.name + " costs " + Twine(loser.cost)).str();
}

static std::string explainWinners(ArrayRef<Candidate> chosen) {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const Candidate &candidate : chosen) {
    os << candidate.schedule.spell();
    if (candidate.schedule.isPreferred)
      os << " as requested";
    else if (candidate.cost != 0)
      os << " at cost " << candidate.cost;
    if (&candidate != &chosen.back())
      os << " if it applies at run time, else ";
  }
  return text;
}

SmallVector<Candidate, 0>
td::chooseSchedules(Location loc, SmallVector<Candidate, 0> candidates) {
  SmallVector<Candidate *> ranked =
      llvm::to_vector(llvm::make_pointer_range(candidates));
  // Of equal ones, the first is taken.
  std::ranges::sort(ranked, {}, [](Candidate *candidate) {
    return std::tuple(!candidate->schedule.isPreferred, candidate->cost,
                      candidate);
  });
  SmallVector<Candidate, 0> chosen, lost;
  for (Candidate &candidate : llvm::make_pointee_range(ranked)) {
    bool isDecided = !chosen.empty() && isProved(chosen.back().applies());
    (isDecided || isRefuted(candidate.applies()) ? lost : chosen)
        .push_back(std::move(candidate));
  }
  if (chosen.empty() || !isProved(chosen.back().applies()))
    llvm::reportFatalInternalError("no schedule is certain to apply");

  if (auto note = remark::passed(
          loc, remark::RemarkOpts::name("Schedule").category("td-schedule"))) {
    SmallVector<std::string> reasons;
    for (const Candidate &loser : lost)
      reasons.push_back(explainLoss(loser, chosen.back()));
    note << remark::metric("Chosen", explainWinners(chosen));
    if (!reasons.empty())
      note << remark::metric("Lost", llvm::join(reasons, "; "));
  }
  return chosen;
}
