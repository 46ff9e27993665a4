//===- Reductions.cpp - Reductions in a warp or a cluster -----------------===//

#include "Team.h"
#include "tilewright/Interpreter/Reduce.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;
using interp::Tile;

/// The entry of the result that takes the element at `position`.
static int64_t findEntry(ArrayRef<Digit> digits, int64_t position,
                         bool keepsLanes) {
  int64_t entry = 0, weight = 1;
  for (Digit digit : digits) {
    if (digit.owner == Digit::Warp ||
        (digit.owner == Digit::Lane && keepsLanes)) {
      entry += position % digit.size * weight;
      weight *= digit.size;
    }
    position /= digit.size;
  }
  return entry;
}

Step Team::run(cta::WarpReduceOp op) {
  // Each row of `source` is at one position along the reduced axis.
  Tile source = values.getTile(op.getSource());
  if (source.shape.size() == 1 || op.getAxis() == 1)
    source = interp::transpose(source);
  int64_t width = source.getColumns();
  bool keepsLanes =
      llvm::any_of(cta::getLayout(op.getType()).getDigits(0),
                   [](Digit digit) { return digit.owner == Digit::Lane; });
  ArrayRef<Digit> digits =
      cta::getLayout(op.getSource().getType()).getDigits(op.getAxis());

  Tile result(*source.type, op.getType().getShape());
  result.elements.clear();
  for (int64_t entry : llvm::seq(result.shape[0])) {
    Tile rows(*source.type, {0, width});
    auto addRow = [&](int64_t row) {
      llvm::append_range(rows.elements,
                         ArrayRef(source.elements).slice(row * width, width));
      ++rows.shape[0];
    };
    for (int64_t row : llvm::seq(source.getRows()))
      if (findEntry(digits, row, keepsLanes) == entry)
        addRow(row);
    // For padding, zero changes no sum, and another row no extreme.
    if (rows.elements.empty() && op.getKind() == tile::Reduction::Sum)
      rows = Tile(*source.type, {1, width});
    else if (rows.elements.empty())
      addRow(0);
    result.elements.append(
        interp::reduce(op.getKind(), rows, tile::Axis::Columns).elements);
  }
  return toStep(values.define(op, std::move(result)));
}

Step Team::run(cta::CombineOp op) {
  int64_t stage = frames.back().stage;
  Value ring = op.getRing();
  auto results =
      llvm::map_to_vector<1>(op.getInputs(), [&](Value input) -> Tile {
        return values.getTile(input);
      });
  auto finish = [&] {
    for (auto [result, tile] : llvm::zip(op.getResults(), results))
      std::ignore = values.define(result, std::move(tile));
    return Step::Done;
  };
  if (op.getCondition() && !values.getInteger(op.getCondition()))
    return finish();
  Clock known = op.getOrdersGlobal() ? publish() : Clock();
  if (stage == 0) {
    if (!pass(getRing(ring, block).empty[0], !cursors[ring].phase))
      return Step::Blocked;
    getRing(ring, block).parts = results;
    for (ThreadBlock &each : cluster.blocks)
      getRing(ring, each).full[0].arrive(known);
    return Step::Again;
  }
  if (!takeSlot(ring, /*toFill=*/false))
    return Step::Blocked;
  for (auto [i, result] : llvm::enumerate(results)) {
    int64_t first = op.getOwners() ? (*op.getOwners())[i] : 0;
    if (op.getOwners() && rank != first)
      continue;
    Tile parts(*result.type, {0, int64_t(result.elements.size())});
    for (size_t step : llvm::seq(cluster.blocks.size())) {
      ArrayRef<Tile> given =
          getRing(ring, cluster.blocks[(first + step) % cluster.blocks.size()])
              .parts;
      parts.elements.append((given.empty() ? result : given[i]).elements);
      ++parts.shape[0];
    }
    result.elements =
        interp::reduce(op.getKind(), parts, tile::Axis::Columns).elements;
  }
  releaseSlot(ring, known);
  return finish();
}
