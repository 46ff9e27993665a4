// RUN: tilewright compile %S/../../examples/attention.mlir --emit ptx -o - | FileCheck %s

// The first turn is granted before the loop.
// CHECK: bar.arrive {{%r[0-9]+|8}}, 256
// CHECK: bar.arrive %r{{[0-9]+}}, 256
// CHECK: wgmma.wait_group.sync.aligned 1
// The exponentials stay ahead of the second wait.
// CHECK-COUNT-64: ex2.approx
// CHECK-NOT: wgmma.wait_group
// CHECK: pmevent
// CHECK-NOT: ex2.approx
// CHECK: wgmma.wait_group.sync.aligned 0
// A warp whose maxima are as they were skips the scaling.
// CHECK: vote.sync.any
