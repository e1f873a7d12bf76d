#pragma once

#include "scheduler/scheduler.hpp"

/// What the files about Slurm share.
namespace berth::slurm {

/// Whether srun started this process as a task. A batch script is none, though it has a task's id.
bool in_step(const Environment& environment);

/// Throws Error in a job of several components.
void refuse_heterogeneous_job(const Environment& environment);

std::optional<Allocation> read_allocation(const Environment& environment);

Step srun_step(const StepRequest& request, const Allocation& allocation, const StepShape& shape,
               Environment environment);

/// The job's number of nodes as Slurm wrote it; empty outside a job.
std::string stated_nodes(const Environment& environment);

}  // namespace berth::slurm
