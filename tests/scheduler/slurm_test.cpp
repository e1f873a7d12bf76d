#include "scheduler/slurm.hpp"

#include "base/text.hpp"
#include "scheduler/slurm_step.hpp"
#include "testing.hpp"

namespace berth::testing {
namespace {

std::string srun_line(const Job& job, Environment variables) {
  variables["SLURM_JOB_ID"] = "1";
  const Allocation allocation = find_allocation(variables).value_or(Allocation());
  const auto shape = shape_step(job, allocation);
  return shape ? join(srun_command(job, allocation, *shape, ""), " ") : "unknown";
}

}  // namespace

TEST_CASE("a step's CPUs are the union of its tasks' masks") {
  CHECK(slurm_step_cpus({{"SLURM_CPU_BIND_TYPE", "mask_cpu:"},
                         {"SLURM_CPU_BIND_LIST", "0x0001,0x0100,0x0002,0x0200"}},
                        4) == CpuSet::parse("0-1,8-9"));
}

TEST_CASE("a step takes all the CPUs that its tasks can share") {
  const Environment job{{"SLURM_JOB_CPUS_PER_NODE", "128(x4)"}, {"SLURM_GPUS_PER_NODE", "a100:8"}};
  CHECK(srun_line({}, job).starts_with(
      "srun --nodes=4 --ntasks=32 --ntasks-per-node=8 --cpus-per-task=16 --gpus-per-node=8 "));
  CHECK(mentions(srun_line({.placement = {.gpus_per_rank = 2}}, job), "--cpus-per-task=32"));
  CHECK(mentions(srun_line({.placement = {.ranks = 200}}, job), "--whole --overcommit"));
  CHECK(!mentions(srun_line({.srun_arguments = {"--cpus-per-task=2"}}, job), "task=16"));
  CHECK_THROWS_AS(srun_line({.nnodes = 5}, job), Error);
}

TEST_CASE("an uneven allocation") {
  Environment job{{"SLURM_JOB_CPUS_PER_NODE", "16,4"}};
  CHECK(srun_line({}, job) == "unknown");
  CHECK(srun_line({.total_ranks = 10}, job).starts_with("srun --nodes=2 --ntasks=10 --whole --"));
  overlay(job, {{"SLURM_NTASKS", "5"}, {"SLURM_TASKS_PER_NODE", "4,1"}});
  CHECK(srun_line({}, job).starts_with("srun --nodes=2 --ntasks=5 --whole --"));
}

TEST_CASE("an outer step's binding does not reach the inner srun") {
  CHECK(srun_environment({{"SLURM_CPU_BIND", "quiet,mask_cpu:0x1"},
                          {"SLURM_CPU_BIND_LIST", "0x1"},
                          {"SLURM_JOB_ID", "1"}}) == Environment{{"SLURM_JOB_ID", "1"}});
}

}  // namespace berth::testing
