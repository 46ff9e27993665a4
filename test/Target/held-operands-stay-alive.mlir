// RUN: tilewright compile %S/../e2e/kernels/held_across_trips.mlir --emit ptx -o - | FileCheck %s

// ptxas would give the registers of the first dot's operand to the second's.
// CHECK: ldmatrix{{.*}} {[[WORD:%r[0-9]+]],
// CHECK-DAG: wgmma.mma_async{{.*}}}, {[[WORD]],
// CHECK-DAG: st.volatile.shared.b32 [sm], [[WORD]];
