#include "pmi/pmix_server.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pmix.h>
#include <pmix_server.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

using Kind = PmiMessage::Kind;

struct Library {
  void* handle = nullptr;
  std::string bundle;   ///< Its folder, if it came with berth, and is not a link to another.
  std::string failure;  ///< Why there is no handle.
};

/// The tarball's own, else the one that the build found, else any that the loader finds.
Library load_library() {
  constexpr int mode = RTLD_LAZY | RTLD_GLOBAL;
  const auto [program, removed] = own_program();
  const std::string folder =
      program.substr(0, program.size() - base_name(program).size()) + "../lib/berth";
  // A berth that was sent here has no folder: the one in its path is gone, and anyone may make it.
  const bool has_folder = program.starts_with('/') && !removed;
  if (const std::string own = folder + "/libpmix.so.2"; has_folder && path_exists(own)) {
    if (void* handle = dlopen(own.c_str(), mode))
      return {handle, read_link(own).empty() ? folder : ""};
    return {.failure = "berth's own libpmix does not load: " + printable(dlerror())};
  }
  for (const char* name : {BERTH_PMIX_LIBRARY, "libpmix.so.2"}) {
    if (void* handle = *name == '\0' ? nullptr : dlopen(name, mode)) return {handle};
  }
  return {.failure = "there is no libpmix to load: " + printable(dlerror())};
}

const Library& library() {
  static const Library loaded = load_library();
  return loaded;
}

template <typename Function>
Function* find_function(const char* name) {
  void* address = library().handle == nullptr ? nullptr : dlsym(library().handle, name);
  if (address == nullptr) throw Error(fmt::format("cannot serve PMIx: libpmix has no {}.", name));
  return reinterpret_cast<Function*>(address);
}

// The header gives the type, and the library that was loaded gives the address.
#define LIBPMIX(name) find_function<decltype(name)>(#name)

void check(pmix_status_t status, const char* action) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
  throw Error(fmt::format("libpmix cannot {}: {}.", action, LIBPMIX(PMIx_Error_string)(status)),
              "If the program does not use Open MPI, start it with --pmi pmi.");
}

/// An array of pmix_info_t, and the strings that it points to.
class InfoList {
 public:
  void add(const char* key, const std::string& value) {
    next(key, PMIX_STRING).data.string = strings_.emplace_back(value).data();
  }
  void add_count(const char* key, int value) {
    next(key, PMIX_UINT32).data.uint32 = static_cast<std::uint32_t>(value);
  }
  void add_flag(const char* key, bool value) { next(key, PMIX_BOOL).data.flag = value; }

  [[nodiscard]] pmix_info_t* data() { return infos_.data(); }
  [[nodiscard]] std::size_t size() const { return infos_.size(); }

 private:
  pmix_value_t& next(std::string_view key, pmix_data_type_t type) {
    pmix_info_t& info = infos_.emplace_back();
    key.copy(info.key, PMIX_MAX_KEYLEN);
    info.value.type = type;
    return info.value;
  }

  std::vector<pmix_info_t> infos_;
  std::deque<std::string> strings_;
};

/// How libpmix wants to be given the data that it waits for.
struct Pending {
  pmix_modex_cbfunc_t callback = nullptr;
  void* context = nullptr;

  void complete(pmix_status_t status, const std::string& data) const {
    auto* copy = new std::string(data);  // libpmix reads it later, then has it released.
    callback(
        status, copy->data(), copy->size(), context,
        [](void* held) { delete static_cast<std::string*>(held); }, copy);
  }
};

}  // namespace

/// What libpmix's thread and the agent's share. Its callbacks carry no context, and it runs until
/// the process ends, so there is one of these and it is never destroyed.
struct PmixServer::State {
  PmiLayout layout;
  Fd wake{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")};
  std::mutex mutex;
  std::vector<PmiMessage> outbox;
  std::map<std::vector<int>, std::deque<Pending>> fences;
  std::map<int, Pending> fetches;
  int next_fetch = 0;

  static State& get() {
    static auto* const state = new State;
    return *state;
  }

  void post(PmiMessage message) {
    const std::lock_guard lock(mutex);
    outbox.push_back(std::move(message));
    eventfd_write(wake.get(), 1);
  }

  [[nodiscard]] pmix_proc_t process(int rank) const {
    pmix_proc_t proc{.rank = static_cast<pmix_rank_t>(rank)};
    layout.job.copy(proc.nspace, PMIX_MAX_NSLEN);
    return proc;
  }
};

namespace {

using State = PmixServer::State;

template <Kind kind>
pmix_status_t on_client(const pmix_proc_t* proc, void* /*object*/, pmix_op_cbfunc_t /*done*/,
                        void* /*context*/) {
  State::get().post({.kind = kind, .rank = static_cast<int>(proc->rank)});
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_abort(const pmix_proc_t* proc, void* /*object*/, int status, const char* reason,
                       pmix_proc_t* /*procs*/, std::size_t /*count*/, pmix_op_cbfunc_t done,
                       void* context) {
  const std::string text = reason == nullptr ? "" : reason;
  State::get().post({.kind = Kind::abort,
                     .rank = static_cast<int>(proc->rank),
                     .number = abort_status(status),
                     .data = text == "N/A" ? "" : text});
  if (done != nullptr) done(PMIX_SUCCESS, context);
  return PMIX_SUCCESS;
}

pmix_status_t on_fence(const pmix_proc_t* procs, std::size_t count, const pmix_info_t* /*info*/,
                       std::size_t /*infos*/, char* data, std::size_t size,
                       pmix_modex_cbfunc_t done, void* context) {
  State& state = State::get();
  PmiMessage fence{
      .kind = Kind::fence, .key = "pmix", .data = size == 0 ? "" : std::string(data, size)};
  const auto everyone = [](const pmix_proc_t& proc) { return proc.rank == PMIX_RANK_WILDCARD; };
  if (std::none_of(procs, procs + count, everyone)) {
    for (std::size_t at = 0; at < count; ++at)
      fence.ranks.push_back(static_cast<int>(procs[at].rank));
    std::ranges::sort(fence.ranks);
  }
  {
    const std::lock_guard lock(state.mutex);
    state.fences[fence.ranks].push_back({done, context});
  }
  state.post(std::move(fence));
  return PMIX_SUCCESS;
}

pmix_status_t on_fetch(const pmix_proc_t* proc, const pmix_info_t* /*info*/, std::size_t /*infos*/,
                       pmix_modex_cbfunc_t done, void* context) {
  State& state = State::get();
  if (proc->nspace != state.layout.job ||
      proc->rank >= static_cast<pmix_rank_t>(state.layout.world_size)) {
    return PMIX_ERR_NOT_FOUND;
  }
  PmiMessage fetch{
      .kind = Kind::fetch, .rank = static_cast<int>(proc->rank), .origin = state.layout.first_rank};
  {
    const std::lock_guard lock(state.mutex);
    fetch.number = state.next_fetch++;
    state.fetches[fetch.number] = {done, context};
  }
  state.post(std::move(fetch));
  return PMIX_SUCCESS;
}

/// Open MPI asks for its files to be removed. They are in the job's directory, which berth removes.
pmix_status_t on_job_control(const pmix_proc_t* /*from*/, const pmix_proc_t* /*targets*/,
                             std::size_t /*count*/, const pmix_info_t* /*directives*/,
                             std::size_t /*size*/, pmix_info_cbfunc_t /*done*/, void* /*context*/) {
  return PMIX_ERR_NOT_SUPPORTED;
}

void answer_fetch(pmix_status_t status, char* data, std::size_t size, void* context) {
  const std::unique_ptr<PmiMessage> answer(static_cast<PmiMessage*>(context));
  answer->kind = Kind::fetched;
  if (status == PMIX_SUCCESS && size > 0) answer->data.assign(data, size);
  State::get().post(std::move(*answer));
}

/// libpmix takes its settings from this process's environment, which the ranks do not inherit.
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

void register_job(const PmiLayout& layout, const std::string& directory) {
  std::vector<std::string> ranks_by_node;
  int rank = 0;
  for (const int count : layout.ranks_per_node) {
    std::vector<std::string> ranks;
    for (const int end = rank + count; rank < end; ++rank) ranks.push_back(std::to_string(rank));
    ranks_by_node.push_back(join(ranks, ","));
  }
  InfoList job;
  job.add(PMIX_JOBID, layout.job);
  for (const char* key : {PMIX_UNIV_SIZE, PMIX_JOB_SIZE, PMIX_MAX_PROCS})
    job.add_count(key, layout.world_size);
  job.add_count(PMIX_JOB_NUM_APPS, 1);
  job.add_count(PMIX_APPNUM, 0);
  job.add(PMIX_NODE_MAP, join(layout.node_names, ","));
  job.add(PMIX_PROC_MAP, join(ranks_by_node, ";"));
  job.add(PMIX_TMPDIR, directory);
  job.add(PMIX_NSDIR, directory);
  job.add_flag(PMIX_TDIR_RMCLEAN, true);
  const pmix_proc_t name = State::get().process(0);
  check(LIBPMIX(PMIx_server_register_nspace)(name.nspace, layout.served, job.data(), job.size(),
                                             nullptr, nullptr),
        "register the job");
}

}  // namespace

std::string PmixServer::unavailable() { return library().failure; }

PmixServer::PmixServer(const PmiLayout& layout, const std::string& directory)
    : state_(&State::get()) {
  state_->layout = layout;
  configure_library();
  static pmix_server_module_t callbacks{};
  callbacks.client_connected = on_client<Kind::joined>;
  callbacks.client_finalized = on_client<Kind::finalized>;
  callbacks.abort = on_abort;
  callbacks.fence_nb = on_fence;
  callbacks.direct_modex = on_fetch;
  callbacks.job_control = on_job_control;
  InfoList server;
  server.add(PMIX_SERVER_TMPDIR, directory);
  server.add(PMIX_SYSTEM_TMPDIR, directory);
  server.add(PMIX_HOSTNAME, layout.node_names.at(static_cast<std::size_t>(layout.node)));
  check(LIBPMIX(PMIx_server_init)(&callbacks, server.data(), server.size()), "start its server");
  register_job(layout, directory);
}

Environment PmixServer::admit(int rank) const {
  const pmix_proc_t proc = state_->process(rank);
  check(
      LIBPMIX(PMIx_server_register_client)(&proc, geteuid(), getegid(), nullptr, nullptr, nullptr),
      "register a rank");
  char** entries = nullptr;
  check(LIBPMIX(PMIx_server_setup_fork)(&proc, &entries), "prepare a rank");
  Environment variables;
  for (char** entry = entries; entry != nullptr && *entry != nullptr; ++entry) {
    variables.merge(parse_environment({*entry}));
    std::free(*entry);
  }
  std::free(entries);
  return variables;
}

int PmixServer::wake_fd() const { return state_->wake.get(); }

std::vector<PmiMessage> PmixServer::take_messages() {
  const std::lock_guard lock(state_->mutex);
  eventfd_t count = 0;
  eventfd_read(wake_fd(), &count);
  return std::exchange(state_->outbox, {});
}

void PmixServer::deliver(const PmiMessage& message) {
  if (message.kind == Kind::fetch) {
    const pmix_proc_t proc = state_->process(message.rank);
    auto* answer = new PmiMessage(message);  // answer_fetch owns it.
    const pmix_status_t status = LIBPMIX(PMIx_server_dmodex_request)(&proc, answer_fetch, answer);
    if (status != PMIX_SUCCESS) answer_fetch(status, nullptr, 0, answer);
    return;
  }
  Pending pending;
  {
    const std::lock_guard lock(state_->mutex);
    if (message.kind == Kind::fetched) {
      if (const auto entry = state_->fetches.extract(message.number)) pending = entry.mapped();
    } else if (auto& rounds = state_->fences[message.ranks]; !rounds.empty()) {
      pending = rounds.front();
      rounds.pop_front();
    }
  }
  const bool missing = message.kind == Kind::fetched && message.data.empty();
  if (pending.callback != nullptr)
    pending.complete(missing ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, message.data);
}

}  // namespace berth
