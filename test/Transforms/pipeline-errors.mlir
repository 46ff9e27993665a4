// A pass that runs out of order says where it belongs.

// RUN: not tilewright-opt %s --tile-plan 2>&1 | FileCheck %s --check-prefix=GRID
// RUN: not tilewright-opt %s --cta-reverse-loops 2>&1 | FileCheck %s --check-prefix=GRID
// RUN: not tilewright-opt %s --cta-assign-layouts 2>&1 | FileCheck %s --check-prefix=GRID
// RUN: not tilewright-opt %s --cta-schedule-grid 2>&1 | FileCheck %s --check-prefix=GRID
// RUN: not tilewright-opt %s --tile-to-cta --cta-schedule-grid 2>&1 | FileCheck %s --check-prefix=GRID
// GRID: error: this pass runs between tile-expand and cta-schedule-grid

// RUN: not tilewright-opt %s --tile-expand --cta-assign-layouts 2>&1 | FileCheck %s --check-prefix=PLAN
// RUN: not tilewright-opt %s --tile-expand --cta-schedule-grid 2>&1 | FileCheck %s --check-prefix=PLAN
// PLAN: error: this pass runs after tile-plan

// RUN: not tilewright-opt %s --cta-chunk-epilogue 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// RUN: not tilewright-opt %s --cta-route-loads 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// RUN: not tilewright-opt %s --cta-route-stores 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// RUN: not tilewright-opt %s --cta-buffer-loads 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// RUN: not tilewright-opt %s --cta-issue-mma 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// RUN: not tilewright-opt %s --cta-rotate-loops 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// RUN: not tilewright-opt %s --cta-fetch-scales 2>&1 | FileCheck %s --check-prefix=LAYOUTS
// LAYOUTS: error: this pass runs after cta-assign-layouts

// RUN: not tilewright-opt %s --cta-specialize-warps 2>&1 | FileCheck %s --check-prefix=LOOP
// RUN: not tilewright-opt %s --tile-to-cta --cta-specialize-warps 2>&1 | FileCheck %s --check-prefix=LOOP
// LOOP: error: this pass runs once, after cta-schedule-grid

// DEFINE: %{buffered} = --tile-expand --tile-plan --cta-assign-layouts --cta-route-loads --cta-buffer-loads
// RUN: not tilewright-opt %s %{buffered} --cta-issue-mma --cta-issue-mma 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: this pass runs once
// RUN: not tilewright-opt %s %{buffered} --cta-schedule-grid --cta-specialize-warps 2>&1 | FileCheck %s --check-prefix=HELD
// HELD: error: this pass runs after cta-issue-mma

tile.kernel @copy(%a: f32[M, N], %c: f32[M, N]) {
  %d = tile.descriptor %a : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}
