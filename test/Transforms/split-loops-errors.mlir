// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-split-loops \
// RUN:   --split-input-file --verify-diagnostics

tile.kernel @no_loop(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  // expected-error @below {{'split' needs an scf.for or a tile.matmul directly in the grid's body}}
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    tile.atomic add %x[%m, %c0], %one : f32 at index, index
  }
}

// -----

tile.kernel @loop_in_a_branch(%x: f32[M, N], %flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  // expected-error @below {{directly in the grid's body}}
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.if %flag {
      scf.for %n = %c0 to %N step %c1 {
        tile.atomic add %x[%m, %c0], %one : f32 at index, index
      }
    }
  }
}

// -----

tile.kernel @with_a_cluster(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  // expected-error @below {{'split' gives a whole cluster one tile at a time, so it cannot go with 'cluster'}}
  tile.grid (%m) to (%M) step (1) schedule {split = 2, cluster = [2]} {
    scf.for %n = %c0 to %N step %c1 {
      tile.atomic add %x[%m, %c0], %one : f32 at index, index
    }
  }
}

// -----

tile.kernel @with_pingpong(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  // expected-error @below {{so it cannot go with 'pingpong'}}
  tile.grid (%m) to (%M) step (1) schedule {split = 2, pingpong = true} {
    %r = tile.matmul %x[%m, *], %x[%c0, *] step 32 : tensor<64x64xf32>
    tile.store %x[%m, %c0], %r : tensor<64x64xf32>
  }
}

// -----

tile.kernel @unknown_step(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{'split' needs a loop that counts in index, by a constant step below 2^32}}
    scf.for %n = %c0 to %N step %M {
      tile.atomic add %x[%m, %c0], %one : f32 at index, index
    }
  }
}

// -----

tile.kernel @huge_step(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %huge = arith.constant 0x100000000 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{by a constant step below 2^32}}
    scf.for %n = %c0 to %N step %huge {
      tile.atomic add %x[%m, %c0], %one : f32 at index, index
    }
  }
}

// -----

tile.kernel @narrow_counter(%x: f32[M, N], %end: i32) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2 : i32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{'split' needs a loop that counts in index}}
    scf.for %n = %two to %end step %two : i32 {
      tile.atomic add %x[%m, %c0], %one : f32 at index, index
    }
  }
}

// -----

tile.kernel @product(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{'split' needs each value that a loop carries to be a sum, a maximum or a minimum that it uses for nothing else, unlike the one of type 'f32'}}
    %r = scf.for %n = %c0 to %N step %c1 iter_args(%s = %one) -> f32 {
      %next = arith.mulf %s, %one : f32
      scf.yield %next : f32
    }
    tile.scatter %x[%m, %c0], %r : f32 at index, index
  }
}

// -----

tile.kernel @two_kinds(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{'split' needs each value that a loop carries to be a sum}}
    %r = scf.for %n = %c0 to %N step %c1 iter_args(%s = %one) -> f32 {
      %sum = arith.addf %s, %one : f32
      %next = arith.maximumf %sum, %one : f32
      scf.yield %next : f32
    }
    tile.scatter %x[%m, %c0], %r : f32 at index, index
  }
}

// -----

tile.kernel @partial_sum_is_used(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{'split' needs each value that a loop carries to be a sum}}
    %r = scf.for %n = %c0 to %N step %c1 iter_args(%s = %one) -> f32 {
      %next = arith.addf %s, %one : f32
      tile.print "so far", %next : f32
      scf.yield %next : f32
    }
    tile.scatter %x[%m, %c0], %r : f32 at index, index
  }
}

// -----

tile.kernel @store_before_the_loop(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-note @below {{the other access}}
    tile.scatter %x[%m, %c0], %one : f32 at index, index
    scf.for %n = %c0 to %N step %c1 {
      // expected-error @below {{with 'split', this access may overtake one that another block has to make first}}
      %v = tile.load_scalar %x[%m, %n] : f32
      tile.print "v", %v : f32
    }
  }
}

// -----

tile.kernel @trips_overlap(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %c0 to %N step %c1 {
      // expected-note @below {{the other access}}
      %t = tile.load %x[%m, %n] : tensor<8xf32>
      // expected-error @below {{with 'split', this access may overtake one that another block has to make first}}
      tile.store %x[%m, %n], %t : tensor<8xf32>
    }
  }
}

// -----

tile.kernel @loop_carries_nothing(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %c0 to %N step %c1 {
      // expected-note @below {{the other access}}
      tile.atomic add %x[%m, %c0], %one : f32 at index, index
    }
    // expected-error @below {{with 'split', this access may overtake one that another block has to make first}}
    %v = tile.load_scalar %x[%m, %c0] : f32
    tile.print "v", %v : f32
  }
}

// -----

tile.kernel @atomics_of_two_kinds(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %c0 to %N step %c1 {
      // expected-note @below {{the other access}}
      tile.atomic add %x[%m, %c0], %one : f32 at index, index
      // expected-error @below {{with 'split', this access may overtake one that another block has to make first}}
      tile.atomic max %x[%m, %c0], %one : f32 at index, index
    }
  }
}

// -----

tile.kernel @exchanges(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %c0 to %N step %c1 {
      // expected-error @+2 {{this access may overtake}}
      // expected-note @+1 {{the other access}}
      tile.atomic exchange %x[%m, %c0], %one : f32 at index, index
    }
  }
}

// -----

tile.kernel @result_before_the_loop(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    // expected-error @below {{with 'split', only one block runs this op, so its result cannot reach the loops that follow}}
    %old = tile.atomic add %x[%m, %c0], %one : f32 at index, index
    scf.for %n = %c0 to %N step %c1 {
      tile.print "old", %old : f32
    }
  }
}

// -----

tile.kernel @two_trips_share_a_quotient(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %c0 to %N step %c2 {
      %part = arith.divsi %n, %c3 : index
      // expected-error @+2 {{this access may overtake}}
      // expected-note @+1 {{the other access}}
      tile.scatter %x[%m, %part], %one : f32 at index, index
    }
  }
}

// -----

// Both -1 and 1 give the quotient 0.
tile.kernel @quotient_of_a_negative_counter(%x: f32[M, N], %first: index) {
  %c2 = arith.constant 2 : index
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %first to %N step %c2 {
      %part = arith.divsi %n, %c2 : index
      // expected-error @+2 {{this access may overtake}}
      // expected-note @+1 {{the other access}}
      tile.scatter %x[%m, %part], %one : f32 at index, index
    }
  }
}
