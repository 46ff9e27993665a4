//===- Accesses.cpp - Ops that touch memory -------------------------------===//
//
// An asynchronous op enters the history as it starts, with the time at which it
// will be known to have ended. A buffer's lines lie end to end: a swizzle only
// moves bytes within the buffer, and so changes no race.
//
//===----------------------------------------------------------------------===//

#include "Team.h"
#include "tilewright/Interpreter/Dot.h"
#include "tilewright/Interpreter/Evaluate.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;
using interp::Tile;

namespace {
/// Every `steps`-th element of a buffer from `offsets` on, as far as `shape`.
struct Part {
  Part(cta::SmemType buffer, int64_t base)
      : buffer(buffer), base(base), shape(buffer.getShape()),
        offsets(shape.size(), 0), steps(shape.size(), 1) {}

  /// Calls `visit(position in the part, offset in shared memory)`.
  template <typename Visit>
  void forEach(Visit visit) const {
    int64_t element = buffer.getElementBytes(),
            line = buffer.getLineLength() * element;
    bool byRows = buffer.getContiguous() == 1 || buffer.isVector();
    int64_t down = byRows ? line : element, across = byRows ? element : line;
    int64_t position = 0;
    for (int64_t i = 0; i < (buffer.isVector() ? 1 : shape[0]); ++i) {
      int64_t row = buffer.isVector() ? 0 : offsets[0] + i * steps[0];
      for (int64_t j = 0; j < shape.back(); ++j)
        visit(position++,
              base + row * down + (offsets.back() + j * steps.back()) * across);
    }
  }

  /// `threads` has one for each position, unless any thread may touch any.
  void touch(Launch &launch, ThreadBlock &block,
             ArrayRef<int32_t> threads = {}) const {
    int64_t cells = buffer.getElementBytes() / launch.cellBytes;
    forEach([&](int64_t position, int64_t offset) {
      for (Cell &cell :
           MutableArrayRef(block.cells).slice(offset / launch.cellBytes, cells))
        launch.history.touchShared(cell, threads.empty() ? anyThread
                                                         : threads[position]);
    });
  }

  void write(ThreadBlock &block, const Tile &tile) const {
    forEach([&](int64_t position, int64_t offset) {
      std::memcpy(&block.shared[offset], &tile.elements[position],
                  tile.type->getBytes());
    });
  }

  cta::SmemType buffer;
  int64_t base;
  Position shape, offsets, steps;
};

/// The blocks that fetch a tile together, and this one's place among them.
struct Sharers {
  SmallVector<int64_t> ranks;
  int64_t own = 0;
};
} // namespace

Event Team::createEvent(Operation *op, Event::Kind kind) {
  return {op, kind, /*isAsync=*/false, agent, time, cluster.number, point};
}

std::vector<int32_t> Team::findThreads(RankedTensorType tile) const {
  std::vector<int32_t> threads(tile ? tile.getNumElements() : 1, anyThread);
  if (!tile || cta::getLayout(tile).hasCopies(cta::RoleOp(role).getTeamWarps()))
    return threads;
  auto findParts = [&](unsigned axis) {
    std::vector<int32_t> parts(tile.getDimSize(axis));
    int64_t weight = 1;
    for (Digit digit : cta::getLayout(tile).getDigits(axis)) {
      int64_t worth =
          digit.stride * (digit.owner == Digit::Warp ? warpSize : 1);
      for (auto [position, part] : llvm::enumerate(parts))
        part += int32_t(int64_t(position) / weight % digit.size * worth);
      weight *= digit.size;
    }
    return parts;
  };
  std::vector<int32_t> columns = findParts(tile.getRank() - 1);
  auto thread = threads.begin();
  for (int32_t row : tile.getRank() == 2 ? findParts(0) : std::vector{0})
    for (int32_t column : columns)
      *thread++ = row + column;
  return threads;
}

/// `into` is the tile that takes the elements, unless the tensor cores do.
Tile Team::readBuffer(const Event &event, Value buffer, RankedTensorType into,
                      ArrayRef<int64_t> offsets, ArrayRef<int64_t> steps) {
  Part part(cast<cta::SmemType>(buffer.getType()), values.getInteger(buffer));
  if (!offsets.empty() && !steps.empty()) {
    part.shape.assign(into.getShape());
    part.offsets.assign(offsets);
    part.steps.assign(steps);
  }
  launch.history.begin(event, clock);
  part.touch(launch, block, into ? findThreads(into) : std::vector<int32_t>());
  RankedTensorType type = into ? into : part.buffer.getTile();
  Tile tile(interp::getElementType(type), type.getShape());
  part.forEach([&](int64_t position, int64_t offset) {
    std::memcpy(&tile.elements[position], &block.shared[offset],
                tile.type->getBytes());
  });
  return tile;
}

Step Team::run(cta::ReadOp op) {
  (void)values.define(op,
                      readBuffer(createEvent(op, Event::Read), op.getBuffer(),
                                 op.getType(), op.getOffsets(), op.getSteps()));
  return toStep(launch.history.getStatus());
}

/// `from` is the tile's type, if it was in registers.
Step Team::runWrite(Operation *op, const Tile &tile, RankedTensorType from,
                    Value buffer, ArrayRef<int64_t> offsets) {
  Part part(cast<cta::SmemType>(buffer.getType()), values.getInteger(buffer));
  if (!offsets.empty()) {
    part.shape.assign(tile.shape);
    part.offsets.assign(offsets);
  }
  launch.history.begin(createEvent(op, Event::Write), clock);
  part.touch(launch, block, from ? findThreads(from) : std::vector<int32_t>());
  part.write(block, tile);
  return toStep(launch.history.getStatus());
}

Step Team::run(cta::WriteOp op) {
  return runWrite(op, values.getTile(op.getValue()), op.getValue().getType(),
                  op.getBuffer(), op.getOffsets());
}

Step Team::run(cta::ConvertOp op) {
  if (!op.getHasMet())
    clock = publish();
  if (runWrite(op, values.getTile(op.getSource()), op.getSource().getType(),
               op.getBuffer()) == Step::Failed)
    return Step::Failed;
  clock = publish();
  (void)values.define(op,
                      readBuffer(createEvent(op, Event::Read), op.getBuffer(),
                                 op.getType(), op.getOffsets(), op.getSteps()));
  return toStep(launch.history.getStatus());
}

Step Team::runDirect(Operation *op) {
  unsigned argument = tile::TensorArgument::of(op->getOperand(0)).index;
  if (launch.isWritten[argument]) {
    Event::Kind kind = isa<tile::AtomicOp>(op)  ? Event::Atomic
                       : tile::isObservable(op) ? Event::Write
                                                : Event::Read;
    std::vector<int32_t> threads = findThreads(tile::findTileType(op));
    launch.history.begin(createEvent(op, kind), clock);
    values.forEachElement(op, [&](int64_t position, int64_t offset) {
      launch.history.touchGlobal(argument, offset, threads[position]);
    });
  }
  return toStep(succeeded(launch.history.getStatus()) ? values.run(op)
                                                      : failure());
}

void Team::touchTensor(const Event &event, Value tensor,
                       const interp::Address &address,
                       ArrayRef<int64_t> shape) {
  unsigned argument = tile::TensorArgument::of(tensor).index;
  if (!launch.isWritten[argument])
    return;
  launch.history.begin(event, clock);
  address.view.forEachElement(address.offsets, shape, [&](int64_t, int64_t at) {
    launch.history.touchGlobal(argument, at, anyThread);
  });
}

Step Team::run(cta::FillOp op) {
  if (op.getPath() != cta::Path::Threads)
    return runAsyncFill(op);
  interp::Address from = values.getAddress(op.getTensor(), op.getOffsets());
  ArrayRef<int64_t> shape = op.getBuffer().getType().getShape();
  touchTensor(createEvent(op, Event::Read), op.getTensor(), from, shape);
  return runWrite(op, from.view.load(from.offsets, shape), {}, op.getBuffer());
}

static LogicalResult checkAligned(Operation *op, const interp::Address &address,
                                  cta::SmemType buffer) {
  int64_t start =
      ArrayRef(address.offsets)
          .take_back(buffer.getShape().size())[buffer.getContiguous()];
  if (start % 16 * buffer.getElementBytes() % 16 == 0)
    return success();
  return op->emitError() << "'" << op->getName() << "' starts at element "
                         << start << " of a line, which is not a multiple of "
                         << "16 bytes";
}

Step Team::run(cta::TmaStoreOp op) {
  interp::Address to = values.getAddress(op.getTensor(), op.getOffsets());
  if (failed(checkAligned(op, to, op.getPiece())))
    return Step::Failed;
  const Tile &tile = values.getTile(op.getValue());
  Event event = createEvent(op, op.getAdds() ? Event::Atomic : Event::Write);
  event.isAsync = true;
  event.agent = unawaited;
  touchTensor(event, op.getTensor(), to, tile.shape);
  if (op.getAdds())
    interp::Environment::add(to, tile);
  else
    to.view.store(to.offsets, tile);
  return toStep(launch.history.getStatus());
}

static Sharers findSharers(ArrayRef<int64_t> sizes, ArrayRef<int64_t> axes,
                           int64_t rank) {
  Sharers sharers = {{rank}};
  int64_t weight = 1;
  for (size_t axis : llvm::reverse(llvm::seq(sizes.size()))) {
    if (llvm::is_contained(axes, axis)) {
      int64_t own = rank / weight % sizes[axis];
      SmallVector<int64_t> before = std::exchange(sharers.ranks, {});
      sharers.own += own * int64_t(before.size());
      for (int64_t place : llvm::seq(sizes[axis]))
        for (int64_t other : before)
          sharers.ranks.push_back(other + (place - own) * weight);
    }
    weight *= sizes[axis];
  }
  return sharers;
}

Step Team::runAsyncFill(cta::FillOp op) {
  Value tensor = op.getTensor();
  TypedValue<cta::SmemType> buffer = op.getBuffer();
  interp::Address from = values.getAddress(tensor, op.getOffsets());
  Part part(buffer.getType(), values.getInteger(buffer));
  if (failed(checkAligned(op, from, part.buffer)))
    return Step::Failed;
  Sharers sharers =
      findSharers(launch.schedule.cluster, op.getMulticast(), rank);
  if (!part.buffer.isVector()) {
    unsigned lines = 1 - part.buffer.getContiguous();
    part.shape[lines] /= int64_t(sharers.ranks.size());
    part.offsets[lines] = sharers.own * part.shape[lines];
    int64_t &first = MutableArrayRef(from.offsets).take_back(2)[lines];
    first = int64_t(uint64_t(first) + part.offsets[lines]);
  }
  bool byTma = op.getPath() == cta::Path::Tma;
  int64_t bytes =
      ShapedType::getNumElements(part.shape) * part.buffer.getElementBytes();
  Value slot = buffer.getDefiningOp<cta::BufferOp>().getSlot();
  bool rounds = buffer.getDefiningOp<cta::BufferOp>().getRounded();
  for (int64_t other : sharers.ranks) {
    ThreadBlock &to = cluster.blocks[other];
    Barrier &full =
        getRing(cta::getRing(slot), to).full[values.getInteger(slot)];
    uint32_t phase = full.phases;
    Event event = {op,         Event::Read, /*isAsync=*/true,
                   full.agent, phase + 1,   cluster.number,
                   point};
    if (other == rank)
      touchTensor(event, tensor, from, part.shape);
    event.kind = Event::Write;
    launch.history.begin(event, clock);
    part.touch(launch, to);
    full.copies += !byTma;
    launch.inFlight.emplace_back([=, &to, &full]() -> LogicalResult {
      if (full.phases != phase)
        return op->emitError("this copy is still in flight when its slot is "
                             "handed over; the commit counts too few bytes");
      Tile tile = from.view.load(from.offsets, part.shape);
      part.write(to, rounds ? interp::toTf32(tile, rounds) : tile);
      (byTma ? full.bytes : full.copies) -= byTma ? bytes : 1;
      full.settle();
      return success();
    });
  }
  return toStep(launch.history.getStatus());
}

Step Team::run(cta::FetchOp op) {
  Part part(op.getBuffer().getType(), values.getInteger(op.getBuffer()));
  Value slot = op.getBuffer().getDefiningOp<cta::BufferOp>().getSlot();
  Barrier &full =
      getRing(cta::getRing(slot), block).full[values.getInteger(slot)];
  launch.history.begin({op, Event::Write, /*isAsync=*/true, full.agent,
                        full.phases + 1, cluster.number, point},
                       clock);
  part.touch(launch, block);
  ++full.copies;
  launch.inFlight.emplace_back(
      [part, rows = values.getTile(op.getRows()), &to = block, &full] {
        part.write(to, rows);
        --full.copies;
        full.settle();
        return success();
      });
  return toStep(launch.history.getStatus());
}

Step Team::run(cta::MmaOp op) {
  Event event = {op,        Event::Read,   /*isAsync=*/true,
                 agent + 2, ++startedMmas, cluster.number,
                 point};
  ArrayRef<int64_t> shape = op.getTile().getShape();
  auto take = [&](unsigned side) {
    Value operand = op.getOperand(side);
    Position block(2, op.getBlockDepth());
    block[side] = shape[side];
    return interp::slice(operand == op.getHeld()
                             ? values.getTile(operand)
                             : readBuffer(event, operand, {}),
                         op.getCorner(side), {1, 1}, block);
  };
  Tile lhs = take(0), rhs = take(1);
  if (op.getPrecision() != cta::Precision::Split)
    for (Tile *operand : {&lhs, &rhs})
      *operand = interp::toTf32(std::move(*operand),
                                op.getPrecision() == cta::Precision::Round);
  Tile zero(interp::getElementType(op.getTile()), shape);
  (void)values.define(
      op,
      interp::dot(lhs, rhs, op.getAcc() ? values.getTile(op.getAcc()) : zero));
  running.emplace_back(values[op], op);
  return toStep(launch.history.getStatus());
}

Step Team::run(cta::MmaWaitOp op) {
  if (op.getPending() < running.size())
    running.erase(running.begin(), running.end() - op.getPending());
  finishedMmas = startedMmas - running.size();
  for (Value input : op.getInputs())
    for (const auto &[sum, mma] : running)
      if (sum == values[input]) {
        InFlightDiagnostic error = op.emitError(
            "this wait gives the result of an MMA that is in flight; it has to "
            "leave fewer pending");
        error.attachNote(mma->getLoc()) << "the MMA";
        return Step::Failed;
      }
  return passOn(op);
}
