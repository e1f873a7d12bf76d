#pragma once

#include <string>
#include <string_view>

#include "machine/visibility.hpp"

namespace berth {

/// What a number in a list of devices means.
enum class Numbers { are_positions, are_names };

/// Cuts `view` down to a list such as CUDA_VISIBLE_DEVICES, read as CUDA reads it: ordinals or
/// unique UUID prefixes, up to the first entry that names nothing.
void apply_list(const Machine& machine, const std::string& variable, const std::string& list,
                VendorView& view, Numbers numbers = Numbers::are_positions);

/// Warns that `entry` of `list` names no device, after `view` has been cut down to the rest.
void warn_bad_entry(std::string_view variable, std::string_view list, std::string_view entry,
                    VendorView& view);

}  // namespace berth
