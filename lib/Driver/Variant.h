//===- Variant.h - One compiled version of a kernel -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_DRIVER_VARIANT_H
#define TILEWRIGHT_LIB_DRIVER_VARIANT_H

#include "tilewright/Driver/Choices.h"
#include "tilewright/Target/Ptx.h"

#include "mlir/Pass/Pass.h"

namespace tilewright {

/// What to compile, and which launches it is for.
struct Recipe {
  const Target *target = nullptr;
  Facts facts = {};
  Settings choice = {};
  /// Leaves out clusters, so that the variant fits any SM budget.
  bool singleBlocks = false;
  /// Only for a choice that was tuned: any one of these has to hold.
  std::vector<SizeRanges> sizes = {};
  std::optional<Cost> cost = {};
};

struct Variant {
  Recipe recipe;
  /// Errors, if it is not valid.
  std::string diagnostics;
  llvm::raw_string_ostream diagnosticStream{diagnostics};
  /// Owns the context of what follows.
  std::unique_ptr<KernelSource> source;
  /// A module that holds the kernel's finished `cta` code.
  mlir::OwningOpRef<mlir::ModuleOp> cta;
  /// See launchAttrName.
  mlir::DictionaryAttr launch;
  /// The NVVM code is kept only when it is the output.
  std::string nvvm, ptx;
  /// 83 for 8.3.
  int ptxVersion = 0;
  Assembly assembly;
  /// Its PTX and its cubin are only a stand-in's.
  bool isPending = false;
  bool isValid = false;
  /// Valid, and its tiles fit the registers.
  bool fits = false;
  /// Not valid, through no fault of the recipe's.
  bool isAborted = false;

  tile::KernelOp getKernel() const {
    return llvm::cast<tile::KernelOp>(cta.get().getBody()->front());
  }
  int64_t getNumber(llvm::StringRef field) const {
    return launch.getAs<mlir::IntegerAttr>(field).getInt();
  }
};

using Variants = std::vector<std::unique_ptr<Variant>>;

void setFactsAndTarget(tile::KernelOp kernel, const Facts &facts,
                       const Target &target);

/// Runs `task` on each number below `count`, on all the cores.
void runSideBySide(size_t count, llvm::function_ref<void(size_t)> task);

/// Settings of every declared choice that are nowhere above the defaults, the
/// nearest first.
std::vector<Settings> listSmallerChoices(const KernelSource &source);

/// Takes each recipe as far as `cta` code, side by side. One with no choice
/// takes the defaults, or if those do not fit the target, the nearest smaller
/// values that do.
Variants plan(const KernelSource &source, llvm::ArrayRef<Recipe> recipes);

/// The variant that a source of `cta` code already is, if that is valid.
std::unique_ptr<Variant> adopt(const KernelSource &source);

/// Takes each valid variant on to PTX and a cubin, side by side. If one is
/// aborted, all are.
void finish(llvm::ArrayRef<Variant *> variants, bool keepNvvm = false);

/// Takes each valid variant only as far as its `launch`, side by side, and
/// leaves it pending. If one is aborted, all are.
void outline(llvm::ArrayRef<Variant *> variants);

/// Warns at `kernel` of what ptxas found slow in the variant with that number.
void reportComplaints(tile::KernelOp kernel, const Variant &variant,
                      size_t number);

/// What `compilePending` needs of a recipe, beyond a variant's other fields.
llvm::json::Value describePending(const Recipe &recipe);

std::string print(mlir::Operation *op, bool withLocations = false);

/// The bytes of a .twm file.
std::string writeModule(const KernelSource &source,
                        llvm::ArrayRef<std::unique_ptr<Variant>> variants);

/// Runs one pass on a copy that is only looked at, with no verifier.
mlir::LogicalResult runPass(std::unique_ptr<mlir::Pass> pass,
                            tile::KernelOp kernel);

/// A copy of `kernel` after tile-expand, to be looked at.
mlir::OwningOpRef<tile::KernelOp> cloneExpanded(tile::KernelOp kernel);

/// What a slow path costs, and what would avoid it.
struct Cliff {
  std::string cost, remedy;
};

/// `op` is part of finished `cta` code.
std::optional<Cliff> findCliff(mlir::Operation *op);

/// What `--explain` prints of the variants.
std::string explain(llvm::ArrayRef<std::unique_ptr<Variant>> variants);

/// What it prints of the cost model's choice among `considered` candidates.
std::string explainChoice(tile::KernelOp kernel, size_t considered,
                          llvm::ArrayRef<Recipe> chosen,
                          llvm::ArrayRef<Problem> problems);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_DRIVER_VARIANT_H
