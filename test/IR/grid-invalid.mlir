// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// The grid and its schedule.

tile.kernel @four_axes(%n: index) {
  // expected-error @+1 {{a grid has one to three axes, not 4}}
  tile.grid (%i, %j, %k, %l) to (%n, %n, %n, %n) step (1, 1, 1, 1) {}
}

// -----

tile.kernel @no_axes(%n: index) {
  // expected-error @+1 {{a grid has one to three axes, not 0}}
  tile.grid () to () step () {}
}

// -----

tile.kernel @missing_bound(%n: index) {
  // expected-error @+1 {{a grid needs a bound and a step for each of its 2 axes, but has 1 and 2}}
  tile.grid (%i, %j) to (%n) step (1, 1) {}
}

// -----

tile.kernel @missing_step(%n: index) {
  // expected-error @+1 {{but has 2 and 1}}
  tile.grid (%i, %j) to (%n, %n) step (1) {}
}

// -----

tile.kernel @narrow_counter(%n: index) {
  // expected-error @+1 {{a grid counts in index}}
  "tile.grid"(%n) <{steps = array<i64: 1>}> ({
  ^bb0(%i: i32):
  }) : (index) -> ()
}

// -----

tile.kernel @zero_step(%n: index) {
  // expected-error @+1 {{a grid's step must be positive, but is 0}}
  tile.grid (%i) to (%n) step (0) {}
}

// -----

tile.kernel @nested(%n: index) {
  tile.grid (%i) to (%n) step (1) {
    // expected-error @+1 {{expects parent op 'tile.kernel'}}
    tile.grid (%j) to (%n) step (1) {}
  }
}

// -----

tile.kernel @cluster_rank(%n: index) {
  // expected-error @+1 {{schedule setting 'cluster' must list a number from 1 to 16 for each of the grid's 2 axes, but is [2]}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {cluster = [2]} {}
}

// -----

tile.kernel @cluster_extent(%n: index) {
  // expected-error @+1 {{schedule setting 'cluster' must list a number from 1 to 16 for each of the grid's 2 axes, but is [17, 1]}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {cluster = [17, 1]} {}
}

// -----

tile.kernel @cluster_number(%n: index) {
  // expected-error @+1 {{schedule setting 'cluster' must list a number from 1 to 16 for each of the grid's 2 axes, but is 2}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {cluster = 2} {}
}

// -----

tile.kernel @stages(%n: index) {
  // expected-error @+1 {{schedule setting 'stages' must be a number from 1 to 32, or 0 to leave it open, but is 33}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {stages = 33} {}
}

// -----

tile.kernel @warpgroups(%n: index) {
  // expected-error @+1 {{schedule setting 'warpgroups' must be a number from 1 to 4}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {warpgroups = -1} {}
}

// -----

tile.kernel @not_a_number(%n: index) {
  // expected-error @+1 {{schedule setting 'swizzle' must be a number from 1 to 1024, or 0 to leave it open, but is true}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {swizzle = true} {}
}

// -----

tile.kernel @unknown(%n: index) {
  // expected-error @+1 {{unknown schedule setting 'stage'; the settings are cluster, stages, warpgroups, swizzle, chunk, split, occupancy, pingpong, persistent, dynamic}}
  tile.grid (%i, %j) to (%n, %n) step (1, 1) schedule {stage = 2} {}
}

// -----

tile.kernel @switch(%n: index) {
  // expected-error @+1 {{schedule setting 'pingpong' must be true or false, but is 2}}
  tile.grid (%i) to (%n) step (1) schedule {pingpong = 2} {}
}

// -----

tile.kernel @huge_step(%n: index) {
  // expected-error @+1 {{a grid's step is limited to 2^31}}
  "tile.grid"(%n) <{steps = array<i64: 4294967296>}> ({
  ^bb0(%i: index):
  }) : (index) -> ()
}
