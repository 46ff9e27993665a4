//===- Checker.cpp - Interleave teams and copies --------------------------===//

#include "tilewright/Checker/Checker.h"
#include "Team.h"

#include <list>
#include <random>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;

/// A team runs up to this many ops before another is chosen.
static constexpr uint64_t longestBurst = 64;

namespace {
class Scheduler {
public:
  Scheduler(Launch &launch, uint64_t seed) : launch(launch), random(seed) {}

  /// `resident` clusters run at a time.
  LogicalResult run(int64_t resident);

private:
  struct Running {
    Running(Launch &launch, int64_t number) : cluster(launch, number) {}
    Cluster cluster;
    std::list<Team> teams;
  };

  void start(int64_t number);
  /// Returns `Blocked` if no team can move.
  Step moveSomeTeam();
  LogicalResult endCopy();
  LogicalResult reportDeadlock();

  Launch &launch;
  std::mt19937_64 random;
  std::list<Running> running;
  /// Those that have not ended.
  std::vector<Team *> teams;
};
} // namespace

void Scheduler::start(int64_t number) {
  Running &own = running.emplace_back(launch, number);
  launch.kernel.walk([&](cta::RoleOp role) {
    if (!role.isInnermost())
      return;
    for (int64_t rank : llvm::seq(launch.schedule.getClusterSize()))
      for (int64_t team : llvm::seq(int64_t(role.getTeams())))
        teams.push_back(&own.teams.emplace_back(own.cluster, rank, role, team));
  });
}

Step Scheduler::moveSomeTeam() {
  size_t first = random();
  for (size_t i : llvm::seq(teams.size())) {
    Team *team = teams[(first % teams.size() + i) % teams.size()];
    Step result = team->step();
    if (result == Step::Blocked)
      continue;
    for (uint64_t left = random() % longestBurst;
         left > 0 && result != Step::Blocked && result != Step::Failed &&
         !team->hasEnded();
         --left)
      result = team->step();
    if (team->hasEnded())
      llvm::erase(teams, team);
    return result == Step::Failed ? result : Step::Done;
  }
  return Step::Blocked;
}

LogicalResult Scheduler::endCopy() {
  std::vector<Copy> &copies = launch.inFlight;
  std::swap(copies[random() % copies.size()], copies.back());
  Copy copy = std::move(copies.back());
  copies.pop_back();
  return copy();
}

LogicalResult Scheduler::reportDeadlock() {
  // The last role is the consumers', whose wait says the most.
  InFlightDiagnostic error = teams.back()->getNextOp()->emitError()
                             << "deadlock: " << teams.back()->describeWait();
  DenseSet<Operation *> seen = {teams.back()->getNextOp()};
  for (Team *team : teams)
    if (seen.insert(team->getNextOp()).second)
      error.attachNote(team->getNextOp()->getLoc()) << team->describeWait();
  return error;
}

LogicalResult Scheduler::run(int64_t resident) {
  // In some runs copies end almost at once, and in others as late as they can.
  uint64_t delay = uint64_t(1) << random() % 8;
  for (int64_t started = 0;;) {
    if (launch.inFlight.empty())
      running.remove_if([](const Running &each) {
        return llvm::all_of(each.teams, std::mem_fn(&Team::hasEnded));
      });
    while (started < launch.clusters && int64_t(running.size()) < resident)
      start(started++);
    if (running.empty())
      return launch.history.checkReadsAcrossIterations();
    bool copyIsDue = !launch.inFlight.empty() && random() % delay == 0;
    Step result = copyIsDue ? Step::Blocked : moveSomeTeam();
    if (result == Step::Blocked && launch.inFlight.empty())
      return reportDeadlock();
    if (result == Step::Failed ||
        (result == Step::Blocked && failed(endCopy())))
      return failure();
  }
}

LogicalResult checker::run(tile::KernelOp kernel, interp::Arguments &arguments,
                           int64_t clusters, uint64_t seed) {
  Launch launch(kernel, arguments);
  launch.clusters = clusters;
  if (auto work = kernel->getAttrOfType<AffineMapAttr>(cta::attr::work)) {
    int64_t items = 1;
    for (AffineExpr size : work.getValue().getResults()) {
      std::optional<int64_t> count = tile::evaluateSize(size, arguments.dims);
      if (!count ||
          llvm::MulOverflow(items, std::max<int64_t>(*count, 0), items))
        return kernel.emitError("the count of work items overflows");
    }
    launch.clusters =
        launch.schedule.persistent == false ? items : std::min(items, clusters);
  }
  return Scheduler(launch, seed).run(clusters);
}
