#pragma once

#include <optional>

#include "scheduler/task.hpp"

namespace berth {

/// Whether srun started this process as a task. A batch script is none, though it has a task's id.
bool in_slurm_step(const Environment& environment);

/// Throws Error in a job of several components.
void refuse_heterogeneous_job(const Environment& environment);
/// This process as a task of its step. Throws Error.
Task slurm_task(const Environment& environment);

/// The CPUs of all the step's tasks on this node, if Slurm's variables list them.
std::optional<CpuSet> slurm_step_cpus(const Environment& environment, int local_size);

/// Whether the tasks of a node may each see other GPUs, as with --gpus-per-task.
bool slurm_binds_gpus(const Environment& environment);

}  // namespace berth
