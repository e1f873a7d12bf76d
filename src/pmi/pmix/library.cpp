#include "pmi/pmix/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::pmix {
namespace {

/// Null unless it is of version 4 or later, which have groups.
void* load_if_recent(const std::string& path) {
  void* handle = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr || dlsym(handle, "PMIx_Group_construct") != nullptr) return handle;
  dlclose(handle);
  return nullptr;
}

/// The ranks' own, else the tarball's, else the one that the build found, else any that the loader
/// finds. A link in place of the tarball's is the user's choice, and comes first.
Library load_library(const std::string& preferred) {
  constexpr int mode = RTLD_LAZY | RTLD_GLOBAL;
  const auto [program, removed] = own_program();
  const std::string folder =
      program.substr(0, program.size() - base_name(program).size()) + "../lib/berth";
  // A berth that was sent here has no folder: the one in its path is gone, and anyone may make it.
  const bool has_folder = program.starts_with('/') && !removed;
  const std::string own = folder + "/libpmix.so.2";
  if (void* handle = has_folder && !read_link(own).empty() ? nullptr : load_if_recent(preferred))
    return {handle};
  if (has_folder && path_exists(own)) {
    if (void* handle = dlopen(own.c_str(), mode))
      return {handle, read_link(own).empty() ? folder : ""};
    return {.failure = "berth's own libpmix does not load: " + printable(dlerror())};
  }
  for (const char* name : {BERTH_PMIX_LIBRARY, "libpmix.so.2"}) {
    if (void* handle = *name == '\0' ? nullptr : dlopen(name, mode)) return {handle};
  }
  return {.failure = "there is no libpmix to load: " + printable(dlerror())};
}

}  // namespace

const Library& library(const std::string& preferred) {
  static const Library loaded = load_library(preferred);
  return loaded;
}

void* find_function(const char* name) {
  void* address = library().handle == nullptr ? nullptr : dlsym(library().handle, name);
  if (address == nullptr) throw Error(fmt::format("cannot serve PMIx: libpmix has no {}.", name));
  return address;
}

void check(pmix_status_t status, const char* action) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
  throw Error(fmt::format("libpmix cannot {}: {}.", action, LIBPMIX(PMIx_Error_string)(status)),
              "If the program does not use Open MPI, start it with --pmi pmi.");
}

void configure_library() {
  for (const auto& variable : current_environment()) {
    const std::string& name = variable.first;
    if (name.starts_with("HWLOC_") ||
        (name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_"))) {
      unsetenv(name.c_str());
    }
  }
  // It loads a topology that berth's ranks never ask for, so make that as cheap as it can be.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  setenv("HWLOC_SYNTHETIC", "pu:1", 1);
  // The other stores share memory in layouts that differ from one version of libpmix to the next.
  setenv("PMIX_MCA_gds", "hash", 0);
  setenv("PMIX_MCA_psec", "native", 0);
  if (library().bundle.empty()) return;
  // Plugins at the path that it was built with would be another libpmix's. It needs none.
  setenv("PMIX_MCA_mca_base_component_path", (library().bundle + "/pmix").c_str(), 1);
  setenv("PMIX_MCA_pcompress_base_silence_warning", "1", 1);
}

}  // namespace berth::pmix
