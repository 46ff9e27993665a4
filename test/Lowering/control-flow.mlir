// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A narrow counter runs in 64 bits, where it cannot wrap round past its bound.
// CHECK-LABEL: @tw_narrow
// CHECK: %[[END:.+]] = llvm.sext %arg{{[0-9]+}} : i8 to i64
// CHECK: scf.for %[[I:[^ ]+]] = %{{[^ ]+}} to %[[END]] step {{.*}} : i64 {
// CHECK: llvm.trunc %[[I]] : i64 to i8
tile.kernel @narrow(%y: i8[N], %end: i8) {
  %first = arith.constant 0 : i8
  %step = arith.constant 100 : i8
  scf.for %i = %first to %end step %step : i8 {
    tile.scatter %y[%N], %i : i8 at index
  }
}

// -----

// A wide one that may start anywhere counts its trips.
// CHECK-LABEL: @tw_wide
// CHECK: scf.for %{{.*}} : i64 {
// CHECK: llvm.udiv
// CHECK: %[[TRIPS:.+]] = llvm.select
// CHECK: scf.for %{{[^ ]+}} = %{{[^ ]+}} to %[[TRIPS]] step
tile.kernel @wide(%y: index[N], %first: index, %step: index) {
  scf.for %i = %first to %N step %step {
    tile.scatter %y[%i], %i : index at index
  }
}

// -----

// A while loop, which the passes see as an endless `for`, stops as soon as its condition fails.
// CHECK-LABEL: @tw_stops
// CHECK: scf.while
// CHECK-NEXT: scf.condition(%arg{{[0-9]+}})
tile.kernel @stops(%y: index[N]) {
  %c2 = arith.constant 2 : index
  %last = scf.while (%i = %N) : (index) -> index {
    %more = arith.cmpi sgt, %i, %c2 : index
    scf.condition(%more) %i : index
  } do {
  ^trip(%i: index):
    %half = arith.divui %i, %c2 : index
    scf.yield %half : index
  }
  tile.scatter %y[%last], %last : index at index
}
