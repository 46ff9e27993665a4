//===- ReadLinalg.cpp - From a function of linalg ops to a fusion ---------===//
//
// Every structured op is read as a generic one: by its indexing maps and its
// body. A walk forwards screens the ops and finds which sizes are equal. Terms
// are then made on demand, backwards from the results.
//
// Only this file includes linalg's headers, which are slow to compile.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "tilewright/Conversion/LinalgToTile.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/IntEqClasses.h"

#include <map>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;
using linalg::LinalgOp;

/// This bounds the depth of the recursion.
static constexpr size_t maxOps = 1024;

static InFlightDiagnostic refuse(Operation *op) {
  // A named op makes its own body, which may have no location.
  Operation *parent = op->getParentOp();
  return emitError(isa<UnknownLoc>(op->getLoc()) ? parent->getLoc()
                                                 : op->getLoc());
}

//===----------------------------------------------------------------------===//
// What is accepted
//===----------------------------------------------------------------------===//

static LogicalResult checkType(Type type, Location location) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tile::isElementType(tensor ? tensor.getElementType() : type) ||
      (tensor && tensor.getEncoding()))
    return emitError(location)
           << "a kernel cannot hold " << type << "; it takes scalars, and "
           << "ranked tensors with no encoding, of " << tile::elementTypeNames;
  return success();
}

static LogicalResult checkArithmetic(Operation *op) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (tile::isFp8(type) && !isa<arith::SelectOp, arith::BitcastOp>(op))
    return refuse(op) << "a kernel saturates when it rounds to " << type
                      << ", and '" << op->getName() << "' does not; give a "
                      << "wider result, or write this kernel in tile";
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow &&
      narrow.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
          arith::RoundingMode::to_nearest_even)
    return refuse(op) << "a kernel can only round to nearest even";
  return success();
}

static LogicalResult checkMaps(LinalgOp op) {
  for (AffineMap map : op.getIndexingMapsArray())
    if (!llvm::all_of(map.getResults(), [](AffineExpr index) {
          return isa<AffineDimExpr>(index) || index == 0;
        }))
      return refuse(op) << "each index must be one loop's, or 0, unlike those "
                        << "of " << AffineMapAttr::get(map);
  for (OpOperand &init : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    bool fits = llvm::all_of(
        llvm::zip(map.getResults(), op.getShape(&init)), [](auto pair) {
          return std::get<0>(pair) != 0 || std::get<1>(pair) == 1;
        });
    for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
      fits &= llvm::count(map.getResults(),
                          getAffineDimExpr(loop, op.getContext())) ==
              (kind == utils::IteratorType::parallel);
    if (!fits)
      return refuse(op) << "an output must be indexed once by each parallel "
                        << "loop, and else by 0 on an axis of size 1, not by "
                        << AffineMapAttr::get(map);
  }
  return success();
}

static LogicalResult checkOp(Operation *op) {
  auto structured = dyn_cast<LinalgOp>(op);
  bool isInBody = isa<LinalgOp>(op->getParentOp());
  if (!tile::isElementwise(op) && !isa<arith::ConstantOp>(op) &&
      !(isInBody ? isa<linalg::IndexOp, linalg::YieldOp>(op)
                 : isa<LinalgOp, tensor::EmptyOp, tensor::DimOp, tensor::CastOp,
                       func::ReturnOp>(op)))
    return refuse(op) << "'" << op->getName() << "' cannot be part of a "
                      << "kernel; rewrite it with the ops in docs/linalg.md, "
                      << "or move it out of this function";
  for (Type type : op->getResultTypes()) {
    if (failed(checkType(type, op->getLoc())))
      return failure();
    if (isInBody && isa<TensorType>(type))
      return refuse(op) << "the body of a linalg op must compute on scalars";
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant &&
      !isa<IntegerAttr, FloatAttr, SplatElementsAttr>(constant.getValue()))
    return refuse(op) << "a constant tensor must repeat one value; pass any "
                      << "other as an argument";
  if (structured)
    return checkMaps(structured);
  return tile::isElementwise(op) ? checkArithmetic(op) : success();
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

namespace {
/// Which sizes the function's ops need to be equal.
class Sizes {
public:
  /// Gives `value` sizes of its own.
  void add(Value value);
  LogicalResult add(Operation *op);
  /// Numbers the sizes, and gives the static ones' values.
  SmallVector<std::optional<int64_t>> finish();

  SmallVector<unsigned> of(Value value) { return getNumbers(shapes[value]); }
  SmallVector<unsigned> ofLoops(Operation *op) { return getNumbers(loops[op]); }
  unsigned ofDim(tensor::DimOp dim) { return equal[*find(dim.getResult())]; }

private:
  unsigned create(int64_t size);
  std::optional<unsigned> find(OpFoldResult index);
  LogicalResult join(unsigned a, unsigned b, Operation *op);
  LogicalResult join(Value a, Value b, Operation *op);
  LogicalResult addLoops(LinalgOp op);
  SmallVector<unsigned> getNumbers(ArrayRef<unsigned> sizes) {
    return llvm::map_to_vector(sizes, [&](unsigned i) { return equal[i]; });
  }

  llvm::IntEqClasses equal;
  /// Up to date for the leader of each class.
  SmallVector<std::optional<int64_t>> fixed;
  DenseMap<Value, SmallVector<unsigned>> shapes;
  DenseMap<Operation *, SmallVector<unsigned>> loops;
};
} // namespace

unsigned Sizes::create(int64_t size) {
  fixed.push_back(ShapedType::isDynamic(size) ? std::nullopt
                                              : std::optional(size));
  equal.grow(fixed.size());
  return fixed.size() - 1;
}

void Sizes::add(Value value) {
  if (auto type = dyn_cast<RankedTensorType>(value.getType()))
    for (int64_t size : type.getShape())
      shapes[value].push_back(create(size));
}

std::optional<unsigned> Sizes::find(OpFoldResult index) {
  if (std::optional<int64_t> size = getConstantIntValue(index))
    return *size < 0 ? std::nullopt : std::optional(create(*size));
  auto dim = cast<Value>(index).getDefiningOp<tensor::DimOp>();
  std::optional<int64_t> axis = dim ? dim.getConstantIndex() : std::nullopt;
  if (!axis || uint64_t(*axis) >= shapes[dim.getSource()].size())
    return std::nullopt;
  return shapes[dim.getSource()][*axis];
}

LogicalResult Sizes::join(unsigned a, unsigned b, Operation *op) {
  std::optional<int64_t> first = fixed[equal.findLeader(a)],
                         second = fixed[equal.findLeader(b)];
  if (first && second && first != second)
    return refuse(op) << "one size would have to be both " << *first << " and "
                      << *second;
  fixed[equal.join(a, b)] = first ? first : second;
  return success();
}

LogicalResult Sizes::join(Value a, Value b, Operation *op) {
  SmallVector<unsigned> first = shapes.lookup(a), second = shapes.lookup(b);
  for (auto [one, other] : llvm::zip(first, second))
    if (failed(join(one, other, op)))
      return failure();
  return success();
}

LogicalResult Sizes::addLoops(LinalgOp op) {
  SmallVector<unsigned> &own = loops[op];
  while (own.size() < op.getNumLoops())
    own.push_back(create(ShapedType::kDynamic));
  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   shapes[operand.get()]))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && failed(join(own[loop.getPosition()], size, op)))
        return failure();
  for (auto [result, init] : llvm::zip(op->getResults(), op.getDpsInits()))
    if (failed(join(result, init, op)))
      return failure();
  return success();
}

LogicalResult Sizes::add(Operation *op) {
  for (Value result : op->getResults())
    add(result);
  if (auto structured = dyn_cast<LinalgOp>(op))
    return addLoops(structured);
  if (auto dim = dyn_cast<tensor::DimOp>(op); dim && !find(dim.getResult()))
    return refuse(op) << "the axis must be a constant that the tensor has";
  if (auto empty = dyn_cast<tensor::EmptyOp>(op))
    for (auto [own, given] :
         llvm::zip(shapes.lookup(empty), empty.getMixedSizes())) {
      std::optional<unsigned> size = find(given);
      if (!size)
        return refuse(op) << "each size must be a tensor.dim, or a constant "
                          << "that is not negative";
      if (failed(join(own, *size, op)))
        return failure();
    }
  if (tile::isElementwise(op) || isa<tensor::CastOp>(op))
    for (Value operand : op->getOperands())
      if (failed(join(operand, op->getResult(0), op)))
        return failure();
  return success();
}

SmallVector<std::optional<int64_t>> Sizes::finish() {
  SmallVector<std::optional<int64_t>> values;
  for (auto [i, value] : llvm::enumerate(fixed))
    if (equal.findLeader(i) == i)
      values.push_back(value);
  equal.compress();
  return values;
}

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

namespace {
/// Each function gives null after it reports an error.
class Reader {
public:
  Reader(Fusion &fusion, Sizes &sizes) : fusion(fusion), sizes(sizes) {}

  /// `at` has an axis for each of a tensor's; for a value in the body of a
  /// linalg op, one for each of that op's loops.
  const Term *read(Value value, Axes at, Operation *user);

private:
  const Term *readArgument(BlockArgument argument, const Axes &at,
                           Operation *user);
  const Term *readOp(OpResult result, const Axes &at, Operation *user);
  const Term *readArithmetic(Operation *op, const Axes &at, Operation *source);
  const Term *readOperand(OpOperand *operand, const Axes &loops);
  const Term *readResult(LinalgOp op, unsigned number, const Axes &at);

  Fusion &fusion;
  Sizes &sizes;
  std::map<std::pair<void *, Axes>, const Term *> known;
};
} // namespace

const Term *Reader::read(Value value, Axes at, Operation *user) {
  if (!isa<TensorType>(value.getType()) &&
      value.getParentRegion()->getParentOp() == fusion.function)
    at.clear();
  const Term *&term = known[{value.getAsOpaquePointer(), at}];
  if (auto argument = dyn_cast<BlockArgument>(value); !term)
    term = argument ? readArgument(argument, at, user)
                    : readOp(cast<OpResult>(value), at, user);
  return term;
}

const Term *Reader::readArgument(BlockArgument argument, const Axes &at,
                                 Operation *user) {
  auto op = dyn_cast<LinalgOp>(argument.getOwner()->getParentOp());
  if (!op) {
    Term term(Term::Element, getElementTypeOrSelf(argument), user);
    term.number = argument.getArgNumber();
    term.indices = at;
    return fusion.add(term);
  }
  OpOperand *operand = op.getMatchingOpOperand(argument);
  if (!op.isDpsInit(operand) || op.getNumReductionLoops() == 0)
    return readOperand(operand, at);
  refuse(op) << "a reduction can use an output only to combine it, once, with "
             << "a value that comes from the inputs";
  return nullptr;
}

const Term *Reader::readOp(OpResult result, const Axes &at, Operation *user) {
  Operation *op = result.getOwner();
  Operation *source = fusion.function.getBody().findAncestorOpInRegion(*op);
  if (auto structured = dyn_cast<LinalgOp>(op))
    return readResult(structured, result.getResultNumber(), at);
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return read(cast.getSource(), at, user);
  if (isa<tensor::EmptyOp>(op)) {
    (refuse(user) << "this reads a tensor whose elements have no value; give "
                  << "them one with linalg.fill")
            .attachNote(op->getLoc())
        << "it is made here";
    return nullptr;
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
    return fusion.addConstant(
        splat ? splat.getSplatValue<TypedAttr>() : constant.getValue(), source);
  }
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Term term(Term::Extent, result.getType(), source);
    term.number = sizes.ofDim(dim);
    return fusion.add(term);
  }
  if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    Term term(Term::Position, result.getType(), source);
    term.indices = {at[index.getDim()]};
    return fusion.add(term);
  }
  return readArithmetic(op, at, source);
}

const Term *Reader::readArithmetic(Operation *op, const Axes &at,
                                   Operation *source) {
  Term term(Term::Apply, getElementTypeOrSelf(op->getResult(0)), source);
  term.name = op->getName().getStringRef();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    term.predicate = stringifyEnum(compare.getPredicate());
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    term.predicate = stringifyEnum(compare.getPredicate());
  if (auto flags = op->getAttrOfType<arith::FastMathFlagsAttr>("fastmath"))
    term.isApproximate =
        isa<arith::DivFOp, math::Exp2Op>(op) &&
        bitEnumContainsAll(flags.getValue(), arith::FastMathFlags::afn);
  term.isCast = isa<CastOpInterface>(op);
  for (Value operand : op->getOperands())
    if (!term.operands.emplace_back(read(operand, at, source)))
      return nullptr;
  return fusion.add(term);
}

const Term *Reader::readOperand(OpOperand *operand, const Axes &loops) {
  auto op = cast<LinalgOp>(operand->getOwner());
  Axes at;
  for (AffineExpr index : op.getMatchingIndexingMap(operand).getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    at.push_back(loop ? loops[loop.getPosition()] : noAxis);
  }
  return read(operand->get(), at, op);
}

const Term *Reader::readResult(LinalgOp op, unsigned number, const Axes &at) {
  OpOperand *init = op.getDpsInitOperand(number);
  Value yielded = op.getBlock()->getTerminator()->getOperand(number);
  Axes loops(op.getNumLoops(), noAxis), reduced;
  for (auto [index, axis] :
       llvm::zip(op.getMatchingIndexingMap(init).getResults(), at))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      loops[loop.getPosition()] = axis;
  for (auto [axis, kind, size] :
       llvm::zip(loops, op.getIteratorTypesArray(), sizes.ofLoops(op)))
    if (kind == utils::IteratorType::reduction && fusion.fixedSizes[size] != 1)
      reduced.push_back(axis = fusion.addAxis(size));
  if (op.getNumReductionLoops() == 0)
    return read(yielded, loops, op);

  Value sofar = op.getMatchingBlockArgument(init);
  Operation *combiner = yielded.getDefiningOp();
  if (!combiner ||
      !getIdentity(combiner->getName().getStringRef(), yielded.getType()) ||
      !llvm::is_contained(combiner->getOperands(), sofar)) {
    refuse(op) << "a reduction must end by combining its output with a value, "
               << "by arith's addf, maximumf, minimumf, maxnumf, minnumf, "
               << "addi, maxsi or minsi";
    return nullptr;
  }
  Value next = combiner->getOperand(combiner->getOperand(0) == sofar);
  const Term *start = readOperand(init, loops);
  const Term *value = start ? read(next, loops, op) : nullptr;
  return value ? fusion.addReduction(combiner->getName().getStringRef(), start,
                                     value, reduced, loops, op)
               : nullptr;
}

//===----------------------------------------------------------------------===//
// The function
//===----------------------------------------------------------------------===//

static LogicalResult screen(func::FuncOp function, Sizes &sizes) {
  if (function.getNumResults() == 0)
    return refuse(function) << "the function must return a tensor";
  if (function.getNumArguments() + function.getNumResults() >
      tile::maxArguments)
    return refuse(function) << "a kernel is limited to " << tile::maxArguments
                            << " arguments and results";
  for (Value argument : function.getArguments()) {
    if (failed(checkType(argument.getType(), argument.getLoc())))
      return failure();
    sizes.add(argument);
  }
  if (!function.getBody().hasOneBlock())
    return refuse(function) << "the function must have one block";
  for (Type type : function.getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        !tensor || tensor.getRank() == 0)
      return refuse(function.front().getTerminator())
             << "a result must be a tensor with at least one axis, not "
             << type;
  size_t count = 0;
  WalkResult result = function.getBody().walk<WalkOrder::PreOrder>(
      [&](Operation *op) -> WalkResult {
        if (++count > maxOps)
          return refuse(op)
                 << "a function is limited to " << maxOps << " ops; split it";
        return success(succeeded(checkOp(op)) && succeeded(sizes.add(op)));
      });
  return failure(result.wasInterrupted());
}

static LogicalResult addTensor(Fusion &fusion, Sizes &sizes, Value value,
                               Attribute given, const Twine &usual) {
  auto name = dyn_cast_if_present<StringAttr>(given);
  if (given && (!name || !tile::isIdentifier(name)))
    return refuse(fusion.function)
           << "a tile.name is a string of a letter followed by letters, digits "
           << "and underscores, unlike " << given;
  Tensor tensor;
  tensor.name = name ? name.str() : usual.str();
  if (llvm::any_of(fusion.tensors, [&](const Tensor &other) {
        return other.name == tensor.name;
      }))
    return refuse(fusion.function)
           << "the signature uses the name '" << tensor.name << "' twice";
  tensor.element = getElementTypeOrSelf(value);
  tensor.sizes = sizes.of(value);
  fusion.tensors.push_back(tensor);
  return success();
}

/// Results share what axes they can, and so the terms that they both need.
static Axes chooseAxes(Fusion &fusion, ArrayRef<unsigned> shape,
                       Axes &ofResults) {
  Axes axes(shape.size(), noAxis);
  auto share = [&](auto isSame) {
    for (auto [axis, size] : llvm::zip(axes, shape))
      for (Axis old : ofResults)
        if (axis == noAxis && !llvm::is_contained(axes, old) &&
            isSame(fusion.sizeOfAxis[old], size))
          axis = old;
  };
  share(std::equal_to<>());
  share([&](unsigned a, unsigned b) {
    return fusion.fixedSizes[a] && fusion.fixedSizes[a] == fusion.fixedSizes[b];
  });
  for (auto [axis, size] : llvm::zip(axes, shape))
    if (axis == noAxis && fusion.fixedSizes[size] != 1)
      axis = ofResults.emplace_back(fusion.addAxis(size));
  return axes;
}

LogicalResult conversion::readLinalg(Fusion &fusion) {
  func::FuncOp function = fusion.function;
  Sizes sizes;
  if (failed(screen(function, sizes)))
    return failure();
  fusion.fixedSizes = sizes.finish();

  constexpr StringLiteral nameKey = "tile.name";
  Operation *end = function.front().getTerminator();
  for (auto [i, value] : llvm::enumerate(function.getArguments()))
    if (failed(addTensor(fusion, sizes, value, function.getArgAttr(i, nameKey),
                         "arg" + Twine(i))))
      return failure();
  Axes ofResults;
  for (auto [i, value] : llvm::enumerate(end->getOperands())) {
    if (failed(addTensor(fusion, sizes, value,
                         function.getResultAttr(i, nameKey),
                         "result" + Twine(i))))
      return failure();
    Tensor &result = fusion.tensors.back();
    result.indices = chooseAxes(fusion, result.sizes, ofResults);
  }

  Reader reader(fusion, sizes);
  for (auto [result, value] : llvm::zip(
           MutableArrayRef(fusion.tensors).take_back(end->getNumOperands()),
           end->getOperands()))
    if (!(result.value = reader.read(value, result.indices, end)))
      return failure();
  return success();
}

void tilewright::registerLinalgDialects(DialectRegistry &registry) {
  registry.insert<linalg::LinalgDialect, tensor::TensorDialect>();
}
