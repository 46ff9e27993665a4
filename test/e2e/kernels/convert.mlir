// Converts each element from one float type to another.

!FROM = f32
!TO   = f32
!X = !tile.of<!FROM, 301>
!Y = !tile.of<!TO, 301>

tile.kernel @convert(%x: !FROM[N], out %y: !TO[N]) {
  tile.grid (%n) to (%N) step (301) {
    %given = tile.load %x[%n] : !X
    %converted = tile.convert %given : !X to !Y
    tile.store %y[%n], %converted : !Y
  }
}
