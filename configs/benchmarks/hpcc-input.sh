#!/bin/sh
# hpcc-input.sh FILE RANKS N NB: writes hpcc's input, with the squarest grid that RANKS allow.
set -eu
file=$1 ranks=$2 order=$3 block=$4

rows=1 tried=1
while [ $((tried * tried)) -le "$ranks" ]; do
  if [ $((ranks % tried)) -eq 0 ]; then rows=$tried; fi
  tried=$((tried + 1))
done

cat >"$file" <<END
Written by hpcc-input.sh.
hpcc reads the value at the start of each line.
unused	output file
8	output device
1	matrix orders
$order
1	block sizes
$block
0	row-major grid
1	grids
$rows
$((ranks / rows))
16.0	residual threshold
1	panel factorizations
2
1	recursion limits
4
1	panels in a recursion
2
1	recursive factorizations
1
1	broadcasts
1
1	lookahead depths
1
2	swapping
64	swapping threshold
0	L1 transposed
0	U transposed
1	equilibration
8	alignment
PTRANS has no sizes of its own.
0
0
0
0
END
