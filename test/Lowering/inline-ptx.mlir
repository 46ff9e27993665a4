// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Pure lines run in every thread, in a scope of their own. Others are skipped by the threads that
// hold padding or a copy, so that each element's effect happens once.
// CHECK-LABEL: @tw_lines
// CHECK: llvm.inline_asm {{(asm_dialect = att )?}}"// tile.ptx at {{[0-9:]+}}\0A\09{\0A\09brev.b32 $0, $1;\0A\09}"
// CHECK: llvm.inline_asm has_side_effects {{.*}}@!$1 bra TW_SKIP;{{.*}}nanosleep.u32 $0;{{.*}}TW_SKIP:
tile.kernel @lines(%x: i32[N]) {
  %t = tile.iota : tensor<8xi32>
  %r = tile.ptx pure ["brev.b32 $0, $1;"] (%t) : (tensor<8xi32>) -> tensor<8xi32>
  tile.ptx ["nanosleep.u32 $0;"] (%r) : (tensor<8xi32>) -> ()
}
