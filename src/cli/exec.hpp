#pragma once

#include "cli/arguments.hpp"
#include "scheduler/task_plan.hpp"

/// What the commands that wrap one task of another launcher have in common.
namespace berth::cli {

/// Says what the plan found, from one task only. False if the task is to end quietly, since
/// another says why. Throws Error under --strict.
bool announce_plan(const Job& job, const Task& task, const TaskPlan& planned);

/// Binds this process as its task's plan says, and gives `variables` with those of its placement.
Environment enter_plan(const Task& task, const TaskPlan& planned, Environment variables);

}  // namespace berth::cli
