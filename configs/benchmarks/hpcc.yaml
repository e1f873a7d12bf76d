# HPC Challenge, at a size that takes seconds. See docs/benchmarks/hpcc.md.
#
#   berth bench hpcc.yaml -n 32 -x HPL_N=20000
version: 1
name: hpcc

defaults:
  HPL_N: 512  # The order of the matrix. The other tests take their sizes from it.
  HPL_NB: 64
options:
  ranks: 2

# hpcc reads and writes files of fixed names in its directory, and appends to an old output.
directory: "{trial_dir}"
before:
  - ["{spec_dir}/hpcc-input.sh", "{trial_dir}/hpccinf.txt", "{ranks}", "{env.HPL_N}",
     "{env.HPL_NB}"]
command: [hpcc]
collect: [hpccoutf.txt]
success: ^Success=1

trials: 3
time-limit: 1h
metrics:
  hpl: {pattern: '^HPL_Tflops=(\S+)', unit: Tflop/s}
  dgemm: {pattern: '^StarDGEMM_Gflops=(\S+)', unit: Gflop/s}
  stream_triad: {pattern: '^StarSTREAM_Triad=(\S+)', unit: GB/s}
  random_access: {pattern: '^MPIRandomAccess_GUPs=(\S+)', unit: GUP/s}
  fft: {pattern: '^MPIFFT_Gflops=(\S+)', unit: Gflop/s}
  ptrans: {pattern: '^PTRANS_GBs=(\S+)', unit: GB/s}
