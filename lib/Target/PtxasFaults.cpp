//===- PtxasFaults.cpp - Ways round what ptxas gets wrong -----------------===//

#include "PtxasFaults.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

/// The words of the left operand, if `instruction` is a wgmma that takes it
/// from registers.
static SmallVector<Value *> getHeldWords(Instruction &instruction) {
  auto *call = dyn_cast<CallInst>(&instruction);
  if (!call || !call->isInlineAsm())
    return {};
  StringRef text = cast<InlineAsm>(call->getCalledOperand())->getAsmString();
  if (!text.starts_with("wgmma.mma_async") || !text.contains("}, {"))
    return {};
  // Its sums are floats.
  return filter_to_vector(SmallVector<Value *>(call->args()), [](Value *input) {
    return input->getType()->isIntegerTy(32);
  });
}

/// ptxas cannot know that no SM has that number.
static void storeNowhere(BasicBlock *block, ArrayRef<Value *> words) {
  std::string text = "{\n\t.reg .b32 sm;\n\t.reg .pred always;\n\t"
                     "mov.u32 sm, %smid;\n\tsetp.ne.u32 always, sm, -1;\n\t"
                     "@always bra.uni SKIP;\n\t";
  for (size_t i : seq(words.size()))
    text += formatv("st.volatile.shared.b32 [sm], ${0};\n\t", i);
  IRBuilder<> builder(block, block->getFirstInsertionPt());
  auto *type = FunctionType::get(
      builder.getVoidTy(),
      SmallVector<Type *>(words.size(), builder.getInt32Ty()), false);
  std::string constraints =
      join(SmallVector<StringRef>(words.size(), "r"), ",");
  builder.CreateCall(InlineAsm::get(type, text + "SKIP:\n\t}", constraints,
                                    /*hasSideEffects=*/true),
                     words);
}

void tilewright::keepOperandsAlive(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  // By the outermost loop that does not change them.
  MapVector<Loop *, SetVector<Value *>> kept;
  for (Instruction &instruction : instructions(function))
    for (Value *word : getHeldWords(instruction)) {
      Loop *outermost = nullptr;
      for (Loop *loop = loops.getLoopFor(instruction.getParent());
           loop && loop->isLoopInvariant(word); loop = loop->getParentLoop())
        outermost = loop;
      if (outermost && !isa<Constant>(word))
        kept[outermost].insert(word);
    }
  for (auto &[loop, words] : kept) {
    formDedicatedExitBlocks(loop, &dominators, &loops, nullptr, false);
    SmallVector<BasicBlock *> exits;
    loop->getUniqueExitBlocks(exits);
    for (BasicBlock *exit : exits)
      storeNowhere(exit, words.getArrayRef());
  }
}

std::string tilewright::spellOutNegations(StringRef ptx) {
  static const Regex negation("^\tneg\\.s([0-9]+)[ \t]+([^,]+), ([^;]+);$");
  std::string spelled;
  for (StringRef line : split(ptx.rtrim('\n'), '\n')) {
    spelled += line.starts_with("\tneg.s")
                   ? negation.sub("\tadd.s\\1 \t\\2, \\3, -1;\n"
                                  "\tnot.b\\1 \t\\2, \\2;",
                                  line)
                   : line;
    spelled += '\n';
  }
  return spelled;
}
